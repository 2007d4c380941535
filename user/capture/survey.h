/* What a target offers and what this machine allows, found without attaching to the target. */
#pragma once

#include "probe/kernel.h"
#include "vm/adapter.h"

/* What one request would get. */
struct verdict {
	bool offered;	/* the VM has something of the kind */
	bool available; /* else `why` has the reason */
	bool planned;	/* what follows `why` is known, though the probes may stay silent */
	struct error why;
	enum source source;
	bool exact;
	char *cost;
	uint64_t event_ns; /* 0 if unknown, or if events do not trap one by one */
	size_t sites;
	VEC(char *) warnings;
};

struct probe_summary {
	char *provider, *name, *arguments; /* those of one site */
	const char *file;
	size_t sites;
};

struct machine {
	struct kernel kernel;
	char release[65];
	bool usable; /* else `why` has the reason */
	struct error why;
	uint64_t trap_ns, step_ns; /* 0 if they could not be measured */
};

/* It points into the target. */
struct findings {
	pid_t pid; /* 0 for a file */
	struct vm vm;
	bool unverified;
	struct machine machine;
	struct verdict best[COMMAND_COUNT], by_source[COMMAND_COUNT][SOURCE_COUNT];
	VEC(struct probe_summary) probes;
};

/* `request` gives --source, --exact and --probe. */
struct findings *survey_target(const struct target *target, const struct request *request);
void findings_free(struct findings *findings);
