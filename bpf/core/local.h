/* State that a program keeps for each of the target's threads.
 *
 * The kernel's task storage is unfit for this: real-time Linux 6.1 cannot safely create it in an
 * interrupt, and from 7.0 to 7.3 its teardown can spin for ever. A preallocated hash needs neither
 * allocation nor teardown. Threads that have ended age out of it. */
#pragma once

#include "bpf/core/core.h"

/* The kernel reuses both a thread's id and its address, but hardly ever together. */
struct thread_key {
	__u64 id, task;
};

/* The running thread's value. If it has none: a copy of `fresh`, unless that is NULL. */
static __always_inline void *local_value(void *map, const void *fresh)
{
	struct thread_key key = { bpf_get_current_pid_tgid(), bpf_get_current_task() };
	void *value = bpf_map_lookup_elem(map, &key);

	if (value || !fresh)
		return value;
	bpf_map_update_elem(map, &key, fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, &key);
}

/* Defines the map local_NAME, which the loader sizes, and own_NAME(), which gives the running
 * thread's value: zeroed at first, and NULL if the map is busy. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define THREAD_LOCAL(name, value_type)                                 \
	struct {                                                       \
		__uint(type, BPF_MAP_TYPE_LRU_HASH);                   \
		__uint(max_entries, 1); /* settings.locals */          \
		__type(key, struct thread_key);                        \
		__type(value, value_type);                             \
	} local_##name SEC(".maps");                                   \
	static __always_inline value_type *own_##name(void)            \
	{                                                              \
		return local_value(&local_##name, &(value_type){ 0 }); \
	}
/* NOLINTEND(bugprone-macro-parentheses) */
