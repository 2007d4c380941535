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

/* In `request` and the limits, 0 stands for the default. */
struct capture_options {
	struct request request;
	pid_t pid;
	char *const *argv; /* a command to launch, in place of `pid` */
	bool wait;	   /* for the process to load a VM */
	double overhead;   /* the share of time that probes may take; 0 for no budget */
	unsigned max_threads, max_functions, map_entries;
	enum source_use sources;
	const struct timeline *timeline; /* for `trace` */
	struct recent_log *log;		 /* NULL without --last */
};
