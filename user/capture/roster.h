/* The threads of one process: each one's name, what it is doing and, unless it is on a CPU, its
 * stack. A thread that has not run since the last update is not walked again. */
#pragma once

#include "capture/remote.h"
#include "probe/looks.h"

struct known_thread {
	struct thread_look look;
	const char *name;
	enum activity activity;
	bool holds_gil;
	bool is_read; /* `walked` is its stack now */
	bool has_ended;
	struct walked walked;
	uint64_t named_at;
	uint64_t first_seen_in, seen_in; /* numbers of updates */
	/* For the roster's user. */
	uint64_t counted_queued_ns;
	double owed_asleep, owed_queued;
	UT_hash_handle hh;
};

struct roster {
	struct names *names;
	struct looks *looks;
	struct remote *remote; /* NULL if the VM has no walker */
	bool reads_stacks;
	struct known_thread *threads; /* in the order in which they were first seen */
	look_list latest;
	uint64_t updates;
};

#define roster_each(thread, roster)                                        \
	for (struct known_thread * (thread) = (roster)->threads; (thread); \
	     (thread) = (thread)->hh.next)

/* With a `depth` of 0 it reads no stacks. Call roster_free() also on failure. */
int roster_init(struct roster *roster, struct names *names, unsigned depth, struct error *err);

void roster_update(struct roster *roster);

/* NULL if it has never been seen. */
struct known_thread *roster_find(const struct roster *roster, uint32_t tid);

/* The same thread, as a question for the adapter. */
struct guest_thread roster_question(const struct roster *roster, const struct known_thread *thread);

void roster_forget_ended(struct roster *roster);
void roster_free(struct roster *roster);
