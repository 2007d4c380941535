/* The hooks that add-hooks puts into CPython's interpreter. */
#pragma once

#include "vmscope.h"

/* A frame's level is twice its depth, which leaves a level for the builtin that it calls. */
#define HOOK_LEVEL(depth) (2 * (depth))
#define HOOK_DEPTH(tstate) ((tstate)->py_recursion_limit - (tstate)->py_recursion_remaining)

void hooks_frame_pushed(PyThreadState *tstate);
void hooks_frame_ends(PyThreadState *tstate);
void hooks_builtin_called(PyThreadState *tstate, PyObject *callable);
void hooks_builtin_returned(PyThreadState *tstate);
void hooks_opcode(PyThreadState *tstate, _Py_CODEUNIT *instruction, int opcode);
void hooks_guard_failed(PyThreadState *tstate, int reason, int opcode);

/* Builtins that have been called, and have not returned. The GIL guards it. */
extern int hooks_open_builtins;

#define HOOK_IF(condition, call) (__builtin_expect(!!(condition), 0) ? (call) : (void)0)
#define HOOK_PUSHED() HOOK_IF(vmscope_wants_frames(), hooks_frame_pushed(tstate))
#define HOOK_ENDS() HOOK_IF(vmscope_wants_frames(), hooks_frame_ends(tstate))
#define HOOK_CALL(callable) HOOK_IF(vmscope_attached(), hooks_builtin_called(tstate, callable))
#define HOOK_RETURN() HOOK_IF(hooks_open_builtins, hooks_builtin_returned(tstate))
#define HOOK_MISS(reason, op) HOOK_IF(vmscope_attached(), hooks_guard_failed(tstate, reason, op))

/* INTERPRETER_EXIT is in no function. */
#ifdef HOOK_EACH_OPCODE
/* The plain way, for comparison: a test before each opcode. */
#define HOOK_COUNT(op)
#define HOOK_OPCODE(op)                                        \
	if (op != INTERPRETER_EXIT)                            \
		vmscope_op_at(op, tstate, frame->f_executable, \
			      2 * (next_instr - _PyCode_CODE(_PyFrame_GetCode(frame))));
#define HOOK_AGAIN() DISPATCH_GOTO()
#define HOOK_SWAP() ((void)0)
#else
/* Each handler has a second label, before this hook. The table leads there while opcodes are
 * counted, and to hooks_opcode() while more is wanted of them. */
#define HOOK_COUNT(op)              \
	if (op != INTERPRETER_EXIT) \
		vmscope_count(vmscope_counters(), op);
#define HOOK_OPCODE(op)
/* An instruction that has tried to specialise is dispatched a second time. */
#define HOOK_AGAIN() goto *plain_targets[opcode]
#define HOOK_SWAP() vmscope_swap_table(opcode_targets, plain_targets, counted_targets, &&hooked)
#endif
