/* The SDK's callbacks for mruby 3.1. Ruby code is known by its irep. A builtin's frame does not
 * hold its C function, and one C function can serve many methods, so it is known by its name. */
#include "hooks.h"

#include <mruby/array.h>
#include <mruby/class.h>
#include <mruby/opcode.h>
#include <mruby/proc.h>
#include <mruby/variable.h>
#include <stdio.h>
#include <string.h>

#include <mruby/debug.h> /* last: it needs mrb_irep */

enum {
	PACKED_ARGUMENTS = 15,
	SYMBOL_TEXT = 100
};

static const char *const op_names[] = {
#define OPCODE(name, operands) #name,
#include <mruby/ops.h>
#undef OPCODE
};

/* Symbols are numbered in order and never freed, so this stays valid. It keeps to the 47 bits that
 * the SDK tells apart, which is room for four million symbols. */
union method {
	struct {
		uint64_t odd : 1, singleton : 1, owner : 22, name : 22;
	};
	const void *code;
};

static mrb_value hidden(mrb_state *mrb, struct RClass *owner, const char *field)
{
	return mrb_obj_iv_get(mrb, (struct RObject *)owner, mrb_intern_check_cstr(mrb, field));
}

/* mrb_class_name() allocates, which a hook must not. Only top-level classes have a symbol. */
static union method method_of(mrb_state *mrb, const mrb_callinfo *ci)
{
	union method method = { .code = NULL };
	struct RClass *owner = mrb_vm_ci_target_class(ci);

	method.odd = 1;
	method.name = ci->mid;
	if (owner && owner->tt == MRB_TT_ICLASS)
		owner = owner->c;
	if (owner && owner->tt == MRB_TT_SCLASS) {
		mrb_value object = hidden(mrb, owner, "__attached__");

		method.singleton = 1;
		owner = mrb_class_p(object) || mrb_module_p(object) ? mrb_class_ptr(object) : NULL;
	}
	mrb_value name = owner ? hidden(mrb, owner, "__classname__") : mrb_nil_value();

	method.owner = mrb_symbol_p(name) ? mrb_symbol(name) : 0;
	return method;
}

static const mrb_irep *irep_of(const mrb_callinfo *ci)
{
	return ci->proc && !MRB_PROC_CFUNC_P(ci->proc) ? ci->proc->body.irep : NULL;
}

static uint32_t level_of(mrb_state *mrb, const mrb_callinfo *ci)
{
	return ci - mrb->c->cibase;
}

static void append(mrb_state *mrb, char *text, const char *before, mrb_sym symbol)
{
	mrb_int size;
	const char *name = mrb_sym_name_len(mrb, symbol, &size);

	snprintf(text + strlen(text), SYMBOL_TEXT, "%s%.*s", before, (int)size, name ? name : "");
}

static void name_method(mrb_state *mrb, union method method, char *text)
{
	append(mrb, text, "", method.owner);
	append(mrb, text, !method.owner ? "" : method.singleton ? "." : "#", method.name);
}

/* An irep has no name of its own: the frame that runs it has. */
static void name_irep(mrb_state *mrb, const mrb_irep *irep, char *text)
{
	const mrb_callinfo *ci = mrb->c->ci;

	while (ci > mrb->c->cibase && irep_of(ci) != irep)
		ci--;
	const struct RProc *proc = ci->proc;
	mrb_sym outer = MRB_PROC_ENV_P(proc) ? MRB_PROC_ENV(proc)->mid : 0;

	if (MRB_PROC_SCOPE_P(proc) && ci->mid)
		name_method(mrb, method_of(mrb, ci), text);
	else if (irep->iseq[0] == OP_ENTER)
		append(mrb, text, outer ? "block in " : "block", outer);
	else
		append(mrb, text, MRB_PROC_SCOPE_P(proc) ? "<class>" : "<main>", 0);
}

static void describe(void *mrb, const void *code, struct vmscope_name *name)
{
	union method method = { .code = code };

	_Static_assert(sizeof(name->scratch) >= 2 * SYMBOL_TEXT, "a class and a method must fit");
	name->scratch[0] = 0;
	name->name = name->scratch;
	name->builtin = method.odd;
	if (method.odd) {
		name_method(mrb, method, name->scratch);
		return;
	}
	name_irep(mrb, code, name->scratch);
	name->file = mrb_debug_get_filename(mrb, code, 0);
	name->line = name->file ? mrb_debug_get_line(mrb, code, 0) : 0;
}

/* The saved pc is past the opcode that last began. */
static uint32_t line_of(mrb_state *mrb, const mrb_callinfo *ci, const mrb_irep *irep)
{
	int32_t line =
		mrb_debug_get_line(mrb, irep, ci->pc > irep->iseq ? ci->pc - irep->iseq - 1 : 0);

	return line < 0 ? 0 : line;
}

static unsigned stack(void *vm, struct vmscope_frame *frames, unsigned max)
{
	mrb_state *mrb = vm;
	unsigned depth = 0;

	if (!mrb)
		return 0;
	for (ptrdiff_t level = level_of(mrb, mrb->c->ci); level >= 0 && depth < max; level--) {
		const mrb_callinfo *ci = mrb->c->cibase + level;
		const mrb_irep *irep = irep_of(ci);

		if (irep)
			frames[depth++] =
				(struct vmscope_frame){ irep, line_of(mrb, ci, irep), level };
		else if (ci->mid)
			frames[depth++] =
				(struct vmscope_frame){ method_of(mrb, ci).code, 0, level };
	}
	return depth;
}

VMSCOPE_DEFINE(.name = "mruby", .version = MRUBY_VERSION, VMSCOPE_OPS(op_names),
	       .describe = describe, .stack = stack);

void scope_enter(mrb_state *mrb)
{
	const mrb_callinfo *ci = mrb->c->ci;
	unsigned argc = ci->n == PACKED_ARGUMENTS && mrb_array_p(ci->stack[1])
				? RARRAY_LEN(ci->stack[1])
				: ci->n;

	if (irep_of(ci))
		vmscope_enter(mrb, irep_of(ci), level_of(mrb, ci), argc);
	else
		vmscope_builtin_enter(mrb, method_of(mrb, ci).code, level_of(mrb, ci), argc);
}

/* A frame with no class only marks a switch of context, and must not be offered as a stack. */
void scope_leave(mrb_state *mrb)
{
	const mrb_callinfo *ci = mrb->c->ci;

	if (irep_of(ci) || !ci->u.target_class)
		vmscope_leave(level_of(mrb, ci));
	else
		vmscope_builtin_leave(mrb, level_of(mrb, ci));
}

/* The root fiber is the thread itself, which is neither resumed nor yields. A transfer out of
 * nested resumes leaves only the innermost fiber. */
void scope_switch(mrb_state *mrb, const struct mrb_context *from)
{
	const mrb_callinfo *base = mrb->c->cibase;

	if (from != mrb->root_c && from->status != MRB_FIBER_RESUMED)
		vmscope_yield();
	/* A new fiber already has frames, but has entered none: it gets no context. */
	if (mrb->c != mrb->root_c && from->status != MRB_FIBER_SUSPENDED)
		vmscope_resume(irep_of(base) && base->pc == irep_of(base)->iseq ? NULL : mrb);
}
