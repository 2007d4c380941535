/* V8's frames and code on x86-64. */
#pragma once

#define FRAME_RETURN 8	       /* from the frame pointer */
#define FRAME_OUTER_EXIT (-64) /* in an entry frame: where JavaScript last called C++ */
#define FRAME_HEAD_BELOW 48    /* what a walk reads of each frame lies in so many words from here */
#define FRAME_HEAD_WORDS 8
#define CODE_ALIGNMENT 64
#define CODE_HAS_POOLS false /* of constants and of jumps, between its instructions */
#define FRAME_FIXED_BYTES 24 /* below the frame pointer: the context, the function, a count */

/* While the interpreter runs a bytecode. */
#define INTERPRETER_BYTECODE(regs) ((regs)->r12)
#define INTERPRETER_OFFSET(regs) ((regs)->r9)
