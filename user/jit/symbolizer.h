/* Names the native code of one process: (address, time) to name and line, from its jitdump file,
 * its perf map and its ELF symbols. */
#pragma once

#include "proc/process.h"

struct modules;
struct symbolizer;

/* The texts live until the next call on the symbolizer. */
struct native_symbol {
	const char *name; /* demangled */
	const char *file; /* the source file if known, else the ELF file's path, else NULL */
	uint32_t line;	  /* 0 if unknown */
	uint64_t offset;  /* from the start of the function */
	bool jit;
	const char *function; /* the name without what differs between runs and tiers */
};

/* `proc` must outlive it, and may not have started its program yet. `jit_file`, if not NULL, is
 * read in place of the files that the process writes. NULL if that one cannot be read. */
struct symbolizer *symbolizer_open(const struct process *proc, const char *jit_file,
				   struct error *err);
void symbolizer_close(struct symbolizer *symbolizer);

/* Notices new libraries and JIT files, and reads what was appended. Called about ten times a
 * second, so that names are still there after the process has ended. */
void symbolizer_refresh(struct symbolizer *symbolizer);

const struct modules *symbolizer_modules(const struct symbolizer *symbolizer);

/* `time_ns` is CLOCK_MONOTONIC. False if nothing is known to have been there. */
bool symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, uint64_t time_ns,
		       struct native_symbol *found);

/* Visits the sentences that a report should carry: a file that was refused or is damaged and, with
 * `misses`, why some addresses had no name. */
void symbolizer_each_warning(const struct symbolizer *symbolizer, bool misses,
			     void (*visit)(const char *sentence, void *), void *context);
