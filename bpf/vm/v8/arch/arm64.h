/* V8's frames and code on arm64. x86.h says what each name means. */
#pragma once

#define FRAME_RETURN 8
#define FRAME_OUTER_EXIT (-24)
#define FRAME_HEAD_BELOW 48
#define FRAME_HEAD_WORDS 8
#define CODE_ALIGNMENT 32
#define CODE_HAS_POOLS true
#define FRAME_FIXED_BYTES 24

#define INTERPRETER_BYTECODE(regs) ((regs)->x[20])
#define INTERPRETER_OFFSET(regs) ((regs)->x[19])
