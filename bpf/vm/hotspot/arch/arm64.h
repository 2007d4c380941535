/* HotSpot's frames on arm64, and the code that builds and removes them. x86.h says what each name
 * means. */
#pragma once

#include "bpf/core/core.h"

#define FRAME_RETURN 8
#define FRAME_SENDER_SP (-8)
#define FRAME_METHOD (-24)
#define FRAME_LOCALS (-64)
#define FRAME_BYTECODE (-72)
#define FRAME_FIXED_END (-80)
#define FRAME_CALL_WRAPPER (-64)

#define FRAMES_OVERLAP true

#define ENTRY_PARENT 8
#define ENTRY_CONTINUATION 16

#define SAVED_PC 8
#define SAVED_FP 16

#define HOTSPOT_BYTECODE(regs) ((regs)->x[22])

#define MAX_PROLOGUE_STEPS 16
#define MAX_EPILOGUE_STEPS 6

#define LOWERS_STACK(insn) (((insn)&0xff8003ff) == 0xd10003ff || ((insn)&0xffe0ffff) == 0xcb2063ff)
#define RAISES_STACK(insn) (((insn)&0xff8003ff) == 0x910003ff || ((insn)&0xffe0ffff) == 0x8b2063ff)
#define STORES_RECORD(insn) (((insn)&0xffc07fff) == 0xa9007bfd) /* stp x29, x30, [sp, #N] */
#define LOADS_RECORD(insn) (((insn)&0xffc07fff) == 0xa9407bfd)
#define PUSH_RECORD 0xa9bf7bfd
#define POP_RECORD 0xa8c17bfd
#define RETURN 0xd65f03c0

static __always_inline __u32 insn_at(__u64 address)
{
	return peek_word(address);
}

/* A small frame is made and then gets the record; a large one starts with the record. */
static __always_inline enum frame_state prologue_state(__u64 entry, __u64 pc)
{
	enum frame_state state = FRAME_ONLY_PC;

	for (int i = 0; i < MAX_PROLOGUE_STEPS; i++) {
		__u32 insn = insn_at(entry + 4ULL * i);

		if (entry + 4ULL * i >= pc)
			return state;
		if (STORES_RECORD(insn) || (state == FRAME_PC_AND_FP && LOWERS_STACK(insn)))
			break;
		if (insn == PUSH_RECORD)
			state = FRAME_PC_AND_FP;
		else if (LOWERS_STACK(insn))
			state = FRAME_FP_UNSAVED;
	}
	return FRAME_WHOLE;
}

/* An epilogue undoes that in reverse, polls for safepoints, and returns. */
static __always_inline enum frame_state epilogue_state(__u64 pc)
{
	if (insn_at(pc) == POP_RECORD)
		return FRAME_PC_AND_FP;
	for (int i = 1; i <= MAX_EPILOGUE_STEPS; i++) {
		__u64 pair = peek_word(pc - 4ULL * i - 4);
		__u32 insn = pair >> 32;

		if (insn == RETURN || insn >> 26 == 0x05) /* or a jump */
			break;
		if (insn == POP_RECORD || (RAISES_STACK(insn) && LOADS_RECORD((__u32)pair)))
			return FRAME_ONLY_PC;
	}
	return FRAME_WHOLE;
}

__noinline int frame_state_at(__u64 entry, __u64 pc)
{
	enum frame_state state =
		pc < entry + 4ULL * MAX_PROLOGUE_STEPS ? prologue_state(entry, pc) : FRAME_WHOLE;

	return state == FRAME_WHOLE ? epilogue_state(pc) : state;
}

static __always_inline bool follows_call(__u64 address)
{
	return call_before(peek_word(address - 8)) != CALL_NONE;
}
