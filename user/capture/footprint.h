/* The peak memory of the target, and of the tracer with its maps. */
#pragma once

#include "capture/family.h"

/* Zeroed is empty. */
struct footprint {
	uint64_t target_bytes, kernel_bytes;
	uint64_t next_look;
};

/* Neither peak can be read once the target has ended, so look while it runs. */
void footprint_look(struct footprint *footprint, const struct family *family, uint64_t now);

uint64_t footprint_of_tracer(const struct footprint *footprint);
