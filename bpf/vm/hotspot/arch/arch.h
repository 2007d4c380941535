#pragma once

#include "bpf/arch/arch.h"

/* How much of a compiled method's frame is on the stack. Until a link register is saved, the return
 * address is in that. */
enum frame_state {
	FRAME_WHOLE,
	FRAME_ONLY_PC,
	FRAME_PC_AND_FP,
	FRAME_FP_UNSAVED, /* it has its full size */
};

#if IS_ARM64
#include "bpf/vm/hotspot/arch/arm64.h"
#else
#include "bpf/vm/hotspot/arch/x86.h"
#endif
