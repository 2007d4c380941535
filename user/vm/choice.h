/* Chooses, among all adapters, the best source for a request on a target. */
#pragma once

#include "vm/adapter.h"

/* The instance points at the plan, so a choice stays where it was made. */
struct choice {
	struct plan plan;
	struct instance instance;
	unsigned *borrowers; /* of the plan, if its parts are a precedent's; else NULL */
};

/* Inspects, plans and attaches; nothing is loaded yet. `trace` uses the offers for `calls`, and
 * --exact leaves out sampled `ops`. `builds`, `target` and `request` must outlive the choice.
 * Unless it is served, `err` says why and the choice is empty. */
enum fit choice_make(struct choice *choice, struct builds *builds, const struct target *target,
		     const struct request *request, struct error *err);
void choice_free(struct choice *choice);

/* For a caller that only wants to know how a request would fare. `sampled` may be NULL. */
enum fit choice_try(const struct target *target, const struct request *request, bool *sampled,
		    struct error *err);

/* Fills in the first VM that any adapter recognises; false if there is none. */
bool vm_detect(const struct target *target, const struct request *request, struct vm *vm);
