/* What capture needs to know of a plan whose source is the SDK. */
#pragma once

#include "vm/adapter.h"

/* The plan's state. Addresses are link-time. */
struct sdk_plan {
	uint64_t process;  /* of the VM's struct sdk_process */
	struct site adopt; /* attached for a moment, to let a waiting VM go on */
};
