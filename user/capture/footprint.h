/* The memory of the target, and of the tracer with its maps. */
#pragma once

#include "capture/pool.h"

/* Zeroed is empty. */
struct footprint {
	uint64_t target_bytes, kernel_bytes;
	uint64_t next_look;
};

/* Neither peak can be read once the target has ended, so look while it runs. `target` may be NULL,
 * and is `age_ns` old. */
void footprint_look(struct footprint *footprint, const struct process *target,
		    const struct pools *pools, uint64_t age_ns);

/* Its peak. */
uint64_t footprint_of_tracer(const struct footprint *footprint);

/* What the tracer takes now, with all its sessions. */
uint64_t footprint_now(void);

/* Fails, with the cure, if that leaves too little of `most` to take on a process. 0 is no limit. */
int footprint_check(uint64_t most, struct error *err);
