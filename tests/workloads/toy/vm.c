/* The toy VM's definition and its dispatch loop. */
#include <stddef.h>

#include "toy.h"

static void describe(void *context, const void *code, struct vmscope_name *name)
{
	(void)context;
	name->name = ((const struct code *)code)->name;
	name->file = "toy.src";
	name->line = ((const struct code *)code)->line;
}

static unsigned stack(void *context, struct vmscope_frame *frames, unsigned max)
{
	const struct call *call = (const struct call *)context;
	unsigned depth = 0;

	for (; call && depth < max; call = call->caller, depth++) {
		frames[depth].code = call->code;
		frames[depth].line = call->line;
		frames[depth].level = call->level;
	}
	return depth;
}

static const char *const ops[] = { "PUSH", "ADD", "CALL" };
static const char *const reasons[] = { "type", "overflow" };

VMSCOPE_DEFINE(.name = "toy", .version = "1.0", VMSCOPE_OPS(ops), VMSCOPE_REASONS(reasons),
	       .describe = describe, .stack = stack);

struct call toy_enter(const struct call *caller, const struct code *code)
{
	struct call call = { code, caller, caller ? caller->level + 1 : 0, code->line + 1 };

	vmscope_enter(&call, code, call.level, 1);
	return call;
}

void toy_leave(const struct call *call)
{
	vmscope_leave(call->level);
}

void toy_run(long rounds)
{
	static const struct code outer = { "outer", 10 }, inner = { "inner", 20 };

	while (rounds-- > 0) {
		struct call first = toy_enter(NULL, &outer), second;

		vmscope_op_at(OP_PUSH, &first, &outer, 0);
		vmscope_op_at(OP_CALL, &first, &outer, 1);
		second = toy_enter(&first, &inner);
		vmscope_op_at(OP_PUSH, &second, &inner, 0);
		vmscope_op_at(OP_ADD, &second, &inner, 1);
		toy_leave(&second);
		toy_leave(&first);
	}
}
