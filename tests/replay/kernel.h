/* What a BPF program gets from the kernel, for one that was compiled for the host. */
#pragma once

/* Only clang's BPF target knows how the kernel's types are marked for relocation. */
#define preserve_access_index unused
#include "vmlinux/types.h"

/* The tick or the probe's hit. */
struct hit {
	struct pt_regs regs;
	__u64 tls;
	__u64 id; /* the process's id in the upper half, the thread's in the lower */
	__u64 cookie;
};

struct map_shape {
	const void *map;
	bool is_array;
	__u32 entries; /* 1 where the loader sets the size */
	__u32 key_size, value_size;
};

struct memory;

extern struct hit kernel_hit;

/* Until kernel_end(), reads are of `memory`, and what goes into the ring goes to `take`. */
void kernel_begin(const struct hit *hit, struct memory *memory,
		  void (*take)(void *context, const void *record, __u64 size), void *context);

/* The key of one of the map's entries, or NULL. */
const void *kernel_any_key(const void *map);

/* Empties every map. */
void kernel_end(void);

void *kernel_lookup(const struct map_shape *shape, const void *key);
long kernel_update(const struct map_shape *shape, const void *key, const void *value, __u64 flags);
long kernel_delete(const struct map_shape *shape, const void *key);
long kernel_loop(__u32 count, long (*callback)(__u32, void *), void *context);
long kernel_read(void *into, __u32 size, __u64 address);
long kernel_read_string(void *into, __u32 size, __u64 address);
long kernel_output(const void *record, __u64 size);
struct task_struct *kernel_task(void);
__u64 kernel_cookie(void *ctx);
