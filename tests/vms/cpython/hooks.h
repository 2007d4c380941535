/* The hooks that add-hooks puts into CPython's interpreter. */
#pragma once

#include "vmscope.h"

/* A frame's level is twice its depth, which leaves a level for the builtin that it calls. */
#define HOOK_LEVEL(depth) (2 * (depth))
#define HOOK_DEPTH(tstate) ((tstate)->py_recursion_limit - (tstate)->py_recursion_remaining)

/* The loop then gives up no register for their sake. They are not compiled as cold themselves. */
#ifndef HOOK_COLD
#define HOOK_COLD __attribute__((cold))
#endif

HOOK_COLD void hooks_frame_pushed(PyThreadState *tstate);
HOOK_COLD void hooks_frame_ends(PyThreadState *tstate);
HOOK_COLD void hooks_builtin_called(PyThreadState *tstate, PyObject *callable);
HOOK_COLD void hooks_builtin_returned(PyThreadState *tstate);
HOOK_COLD void hooks_opcode(PyThreadState *tstate, _Py_CODEUNIT *instruction, int opcode);
HOOK_COLD void hooks_guard_failed(PyThreadState *tstate, int reason, int opcode);

/* Builtins that have been called, and have not returned. The GIL guards it. */
extern int hooks_open_builtins;

#define HOOK_IF(condition, call) (__builtin_expect(!!(condition), 0) ? (call) : (void)0)
#define HOOK_PUSHED() HOOK_IF(vmscope_wants_frames(), hooks_frame_pushed(tstate))
#define HOOK_ENDS() HOOK_IF(vmscope_wants_frames(), hooks_frame_ends(tstate))
#define HOOK_CALL(callable) HOOK_IF(vmscope_attached(), hooks_builtin_called(tstate, callable))
#define HOOK_RETURN() HOOK_IF(hooks_open_builtins, hooks_builtin_returned(tstate))
#define HOOK_GUARD(fails, reason, op)      \
	(__builtin_expect(!!(fails), 0) && \
	 (HOOK_IF(vmscope_attached(), HOOK_APART(hooks_guard_failed(tstate, reason, op))), 1))

/* A variable that is live across a call anywhere is kept in memory everywhere. This ends its life
 * before the call, and starts another after it. All hooks share one place for that, as CPython's
 * limit on recursion counts on a small frame. */
struct hook_kept {
	_Py_CODEUNIT *next_instr;
	int opcode, oparg;
};

#define HOOK_AROUND(variable, call) \
	(kept.variable = variable, call, variable = kept.variable, (void)0)
#define HOOK_APART(call) HOOK_AROUND(oparg, HOOK_AROUND(next_instr, call))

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
#define HOOK_COUNT(op)                                          \
	if (op != INTERPRETER_EXIT && !vmscope_try_count(op)) { \
		opcode = op;                                    \
		goto hooked;                                    \
	}
#define HOOK_OPCODE(op)
/* An instruction that has tried to specialise is dispatched a second time. */
#define HOOK_AGAIN() goto *plain_targets[opcode]
#define HOOK_SWAP() vmscope_swap_table(opcode_targets, plain_targets, counted_targets, &&hooked)
#endif
