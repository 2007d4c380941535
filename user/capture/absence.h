/* Watches a process for the likely causes of a report with little or nothing in it. */
#pragma once

#include "model/recording.h"
#include "proc/process.h"

/* Zeroed is empty. */
struct absence {
	size_t children, workers; /* the most seen at once; a worker runs the same program */
	uint64_t cpu_before, cpu_ns, looked_at;
};

/* Call it at the start, now and then, and with `last` at the end. */
void absence_look(struct absence *absence, const struct process *proc, uint64_t now, bool last);

/* For a report on this process alone. */
void absence_warn_of_workers(const struct absence *absence, const struct process *proc,
			     struct recording *rec);
void absence_explain_empty(const struct absence *absence, const struct process *proc,
			   struct recording *rec);
