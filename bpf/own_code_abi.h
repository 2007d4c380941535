/* Where in a VM's binary its collector and its JIT compiler are. */
#pragma once

#include <linux/types.h>

#define OWN_RANGES 256

/* Addresses are link-time. */
struct own_code {
	__u32 text, text_size; /* all of the binary's code; 0 if there are no ranges */
	struct own_range {
		__u32 start, size; /* by address; unused ones start at ~0 */
		__u32 work;	   /* an enum own_work */
	} ranges[OWN_RANGES];
};
