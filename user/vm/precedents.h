/* Samplers' plans, kept for other processes that have the same files mapped, as a service's workers
 * do. All are for one request. */
#pragma once

#include "vm/choice.h"

/* Zeroed is empty. */
struct precedents {
	VEC(struct precedent *) all;
};

/* As choice_make(). The precedents must outlive the choice. */
enum fit precedents_choose(struct precedents *precedents, struct choice *choice,
			   struct builds *builds, const struct target *target,
			   const struct request *request, struct error *err);

void precedents_free(struct precedents *precedents);
