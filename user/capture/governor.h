/* Holds the time that a target spends in probes under a budget, by saying when to open and close
 * the probes. Time earns credit, and hits spend it. It only decides: the keeper does the attaching.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/loads.h"

struct governor {
	double budget;	/* a share of time; 0 for none */
	double usable;	/* the share of time in which the target is not waiting for a CPU */
	bool lingering; /* a closed link's trap stays for a while, unseen by BPF */
	bool draining;	/* such traps may be there now; the caller clears this once they are gone */
	bool open, has_closed;
	double credit_ns;  /* time in probes that has been earned and not used */
	double reserve_ns; /* what the last closing cost, kept back to pay for the next */
	double busy;	   /* time in probes per unit of time, lately, while they were open */
	uint64_t now, spent_ns;
	uint64_t covered_ns;
	uint64_t unseen_ns; /* charged beyond what BPF measured */
	uint64_t quantum_ns;
	uint64_t live_since, spent_before; /* of the open window */
	struct loads loads;		   /* of the closed ones, unless their traps linger */
};

void governor_start(struct governor *governor, double budget, bool lingering, uint64_t now,
		    uint64_t spent_ns);

/* The probes of a window have all gone live. */
void governor_went_live(struct governor *governor, uint64_t now, uint64_t spent_ns);

/* Takes in BPF's total of time spent, and updates `open`. */
void governor_step(struct governor *governor, uint64_t now, uint64_t spent_ns);

/* While open: how much more BPF may spend before it must wake the loader. */
uint64_t governor_allowance(const struct governor *governor);

/* While closed: when to step again. */
uint64_t governor_next(const struct governor *governor);
