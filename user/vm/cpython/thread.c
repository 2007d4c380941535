/* Finds where a thread's PyThreadState is kept. The "current" pointers will not do: they are NULL,
 * or another thread's, once the GIL is released. The right place is not published and moves between
 * releases, so it is read from the few instructions of PyGILState_GetThisThreadState(). */
#include <errno.h>
#include <string.h>

#include "elf/x86.h"
#include "vm/cpython/cpython.h"

#define GETTER "PyGILState_GetThisThreadState"
#define MAX_INSTRUCTIONS 24
#define FIRST_MINOR_WITH_TLS 15
#define TSS_KEY 4 /* in Py_tss_t, after the flag that says it was created */

struct tracker {
	struct binary *bin;
	struct cpython_config *config;
	bool uses_tls;
	uint64_t tls_index;		 /* the argument of __tls_get_addr(), once called */
	uint64_t values[X86_REG_ENDING]; /* the link-time address in a register, or 0 */
};

static x86_reg widened(x86_reg reg)
{
	return reg == X86_REG_EDI ? X86_REG_RDI : reg;
}

static uint64_t address_of(const struct tracker *t, const cs_insn *insn, const x86_op_mem *mem)
{
	uint64_t base =
		mem->base == X86_REG_RIP ? insn->address + insn->size : t->values[mem->base];

	return base && mem->index == X86_REG_INVALID ? base + mem->disp : 0;
}

static bool found(struct tracker *t, enum cpython_slot kind, uint64_t address, int64_t offset)
{
	t->config->slot.kind = kind;
	t->config->slot.address = address;
	t->config->slot.offset = offset;
	return true;
}

/* Whether the instruction loads the state, or the key to it. */
static bool loads_slot(struct tracker *t, const cs_insn *insn)
{
	const cs_x86_op *to = &insn->detail->x86.operands[0], *from = to + 1;

	if (insn->id != X86_INS_MOV || to->type != X86_OP_REG || from->type != X86_OP_MEM)
		return false;
	if (!t->uses_tls)
		return to->reg == X86_REG_EDI &&
		       found(t, CPYTHON_SLOT_KEY, address_of(t, insn, &from->mem), 0);
	if (from->mem.segment == X86_REG_FS)
		return from->mem.base == X86_REG_INVALID && from->mem.disp < 0 &&
		       found(t, CPYTHON_SLOT_STATIC_TLS, 0, from->mem.disp);
	return t->tls_index && from->mem.base == X86_REG_RAX &&
	       found(t, CPYTHON_SLOT_DYNAMIC_TLS, t->tls_index, from->mem.disp);
}

static uint64_t result_of(struct tracker *t, const cs_insn *insn)
{
	const cs_x86_op *to = &insn->detail->x86.operands[0], *from = to + 1;
	uint64_t before = t->values[widened(to->reg)], pointer;

	if (insn->id == X86_INS_LEA)
		return address_of(t, insn, &from->mem);
	if (insn->id == X86_INS_ADD && from->type == X86_OP_IMM && before)
		return before + from->imm;
	if (insn->id != X86_INS_MOV)
		return 0;
	if (from->type != X86_OP_MEM)
		return from->type == X86_OP_IMM ? (uint64_t)from->imm : t->values[from->reg];
	return binary_read_pointer(t->bin, address_of(t, insn, &from->mem), &pointer) ? 0 : pointer;
}

/* True once the slot is known. */
static bool track(struct tracker *t, const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;
	uint64_t argument = t->values[X86_REG_RDI];

	if ((insn->id == X86_INS_CALL || insn->id == X86_INS_JMP) && argument) {
		t->tls_index = argument;
		return !t->uses_tls && found(t, CPYTHON_SLOT_KEY, argument + TSS_KEY, 0);
	}
	if (x86->op_count != 2 || x86->operands[0].type != X86_OP_REG || insn->id == X86_INS_CMP ||
	    insn->id == X86_INS_TEST)
		return false;
	if (loads_slot(t, insn))
		return true;
	t->values[widened(x86->operands[0].reg)] = result_of(t, insn);
	return false;
}

static bool decode_getter(struct tracker *t)
{
	struct x86_decoder *decoder;
	struct symbol getter;
	const cs_insn *insn;
	bool done = false;

	if (!binary_export(t->bin, GETTER, &getter))
		return false;
	decoder = x86_open(t->bin);
	for (uint64_t at = getter.address, count = 0;
	     !done && count < MAX_INSTRUCTIONS && at < getter.address + getter.size &&
	     (insn = x86_decode(decoder, at));
	     at += insn->size, count++)
		done = track(t, insn);
	x86_close(decoder);
	return done;
}

/* A program that names _PyRuntime itself gets a copy, and the library's own is then unused. */
static bool is_in_runtime(const struct vm *vm, uint64_t address)
{
	struct symbol runtime;

	return target_find_export(vm->target, "_PyRuntime", &runtime) == vm->module &&
	       address - runtime.address < runtime.size;
}

int cpython_find_slot(const struct vm *vm, struct cpython_config *config, struct error *err)
{
	struct tracker tracker = { .bin = vm->module->binary,
				   .config = config,
				   .uses_tls = cpython_minor(vm) >= FIRST_MINOR_WITH_TLS };

	if (!decode_getter(&tracker) ||
	    (!tracker.uses_tls && !is_in_runtime(vm, config->slot.address)))
		return fail_hint(err, -ENOTSUP, "`vmscope ops --exact` does not need them",
				 "%s: cannot tell from " GETTER
				 " where this build keeps its thread states",
				 vm_title(vm).text);
	vec_each(module, &vm->target->modules)
		if (config->slot.kind != CPYTHON_SLOT_STATIC_TLS &&
		    strstr(module_name(module), "ld-musl"))
			return fail_hint(err, -ENOTSUP, "use a build for glibc",
					 "%s runs on musl, whose per-thread data "
					 "vmscope cannot read",
					 vm_title(vm).text);
	return 0;
}
