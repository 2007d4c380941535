/* Everything that decides what a capture does. */
#pragma once

#include "model/timeline.h"
#include "vm/adapter.h"

#define DEFAULT_OVERHEAD 0.05
#define DEFAULT_RATE 99
#define DEFAULT_STACK_DEPTH 256
#define DEFAULT_CALL_DEPTH 1024
#define DEFAULT_THREADS 256
#define DEFAULT_FUNCTIONS 131072
#define DEFAULT_MAP_ENTRIES 65536
#define MOST_THREADS 65536
#define MOST_MAP_ENTRIES (1 << 24)

/* What all the processes of `exits --last` or `stacks --last` share. */
struct recent_log {
	size_t most;
	uint64_t started_ns, last_id;
};

/* What is taken of the source files that the rows' lines are in. */
enum source_use {
	SOURCES_UNUSED,
	SOURCES_SUMMED, /* their sizes and checksums, by which a later change shows */
	SOURCES_SHOWN,	/* their texts too */
};

/* What a session keeps apart in recordings of their own. Samples and exact counts never add up. */
enum parting {
	PARTS_NONE, /* a VM that gives another unit than the first is refused */
	PARTS_BY_UNIT,
	PARTS_BY_VM,
	PARTS_BY_PROCESS,
};

/* In `request` and the limits, 0 stands for the default. */
struct capture_options {
	struct request request;
	/* The target is one of these. */
	pid_list pids;
	const char *cgroup; /* its folder; request.children goes with it */
	char *const *argv;  /* a command to launch */

	enum parting parting;
	bool is_unhurried; /* it runs for days, so its own CPU time matters more than a prompt look
			    */
	uint64_t max_memory; /* of the whole tracer: past it no more processes are taken on */
	bool wait;	     /* for the process to load a VM */
	double overhead;     /* the share of time that probes may take; 0 for no budget */
	unsigned max_threads, max_functions, map_entries;
	enum source_use sources;
	const struct timeline *timeline; /* for `trace` */
	struct recent_log *log;		 /* NULL without --last */
};

static inline bool traces_many(const struct capture_options *options)
{
	return options->request.children || options->pids.count > 1;
}

/* 0 if the target is not one PID. */
static inline pid_t sole_pid(const struct capture_options *options)
{
	return options->pids.count == 1 ? options->pids.items[0] : 0;
}
