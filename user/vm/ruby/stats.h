/* The counts of side exits by reason that YJIT and ZJIT keep, where Ruby runs with their statistics
 * on. Only the binary's symbols lead to them. */
#pragma once

#include "vm/ruby/ruby.h"

struct ruby_counter {
	char *name;
	uint64_t address; /* link-time */
	uint64_t latest, reported;
};

/* Zeroed is empty. */
struct ruby_stats {
	VEC(struct ruby_counter) counters;
	bool is_stale; /* the last reading failed */
};

/* Counting starts from what a running VM has now. */
void ruby_stats_open(struct ruby_stats *stats, struct instance *instance);
void ruby_stats_read(struct ruby_stats *stats, const struct instance *instance);
void ruby_stats_report(struct ruby_stats *stats, struct recording *rec);
void ruby_stats_free(struct ruby_stats *stats);
