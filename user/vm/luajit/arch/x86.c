/* Reads what vm_x64.dasc has made. DISPATCH is r14, BASE rdx, RB rbp, PC rbx and KBASE r15. */
#include <string.h>

#include "arch/eval.h"
#include "arch/x86/registers.h"
#include "elf/constants.h"
#include "elf/functions.h"
#include "vm/luajit/luajit.h"

#define MAX_HANDLER_STEPS 64
#define MAX_INTERPRETER_BYTES (64 << 10)
#define MAX_RESTORE_DISTANCE 4 /* instructions from a helper's return to `mov BASE, RB` */
#define INSTRUCTION_BYTES 4

/* No compiler saves r13 down to r8, then rdi, rsi and rbp. */
static const char handler_start[] = "\x41\x55\x41\x54\x41\x53\x41\x52\x41\x51\x41\x50\x57\x56\x55";

/* The handler first touches these members in this order. */
enum member {
	VMSTATE,
	EXITNO,
	PARENT,
	CUR_L,
	JIT_BASE,
	MEMBERS
};

struct handler {
	int64_t members[MEMBERS]; /* from DISPATCH */
	size_t count;
	bool stores_base;
	uint64_t call;
};

static void note_member(struct handler *handler, const struct operand *operand)
{
	size_t size = handler->count < CUR_L ? sizeof(uint32_t) : sizeof(uint64_t);

	if (operand->kind == OPERAND_MEMORY && operand->reg == X86_R14 && operand->size == size &&
	    handler->count < MEMBERS &&
	    (!handler->count || operand->value != handler->members[VMSTATE]))
		handler->members[handler->count++] = operand->value;
}

static struct handler read_handler(struct binary *bin, uint64_t start,
				   const struct luajit_layout *layout)
{
	struct eval *eval = eval_open(bin, start, EVAL_STRAIGHT, MAX_HANDLER_STEPS);
	struct handler handler = { 0 };
	const struct insn *insn;

	while (!handler.call && (insn = eval_next(eval))) {
		const struct value *to = eval_address(eval, &insn->to);

		note_member(&handler, to ? &insn->to : &insn->from);
		handler.stores_base |=
			to && to->origin == ORIGIN_LOADED && to->offset == layout->state.base;
		if (insn->kind == INSN_CALL)
			handler.call = insn->address;
	}
	eval_close(eval);
	return handler;
}

struct reader {
	struct luajit_config *config;
	struct insn last[2]; /* the latest first */
	uint64_t returned;   /* the end of the last call */
	unsigned since_call, light_calls;
	int64_t traces;
	bool loads_constants;
};

static bool loads(const struct insn *insn, int to, int base)
{
	return insn->kind == INSN_MOVE && insn->to.kind == OPERAND_REGISTER && insn->to.reg == to &&
	       insn->to.size == sizeof(uint64_t) && insn->from.kind == OPERAND_MEMORY &&
	       insn->from.reg == base;
}

static void note_light_call(struct reader *reader, const struct insn *insn)
{
	struct luajit_config *config = reader->config;

	if (insn->kind == INSN_CALL) {
		reader->returned = insn_end(insn);
		reader->since_call = 0;
	} else if (!insn_is_straight(insn) || ++reader->since_call > MAX_RESTORE_DISTANCE) {
		reader->returned = 0;
	} else if (reader->returned && reader->light_calls < LUAJIT_HELPER_CALLS &&
		   insn->kind == INSN_MOVE && insn->to.kind == OPERAND_REGISTER &&
		   insn->to.reg == X86_RDX && insn->from.kind == OPERAND_REGISTER &&
		   insn->from.reg == X86_RBP) {
		config->light_calls[reader->light_calls++] = reader->returned - config->interpreter;
	}
}

/* DISPATCH is L->glref plus a constant. BC_JLOOP loads J->trace[RD]->mcode. A function's first
 * instruction loads its constants from the GCproto just before it. */
static void note_layout(struct reader *reader, const struct insn *insn)
{
	const struct luajit_layout *layout = &reader->config->layout;
	const struct insn *last = reader->last;

	if (insn->kind == INSN_ADD && insn->written & REGISTER_BIT(X86_R14) &&
	    loads(last, X86_R14, X86_RBP) && last->from.value == layout->state.glref)
		reader->config->global.dispatch = insn->with.value;
	if (loads(insn, X86_RAX, X86_RAX) && insn->from.value == layout->trace.mcode &&
	    loads(last, X86_RAX, X86_RCX) && loads(last + 1, X86_RCX, X86_R14))
		reader->traces = last[1].from.value;
	reader->loads_constants |=
		loads(insn, X86_R15, X86_RBX) &&
		insn->from.value == layout->proto.k - layout->proto.size - INSTRUCTION_BYTES;
}

static void read_interpreter(struct binary *bin, struct extent code, struct reader *reader)
{
	struct decoder *decoder = decoder_open(bin);
	const struct insn *insn;

	reader->config->interpreter = code.address;
	reader->config->interpreter_size = code.size;
	for (uint64_t at = code.address; extent_holds(code, at) && (insn = decode(decoder, at));
	     at = insn_end(insn)) {
		note_light_call(reader, insn);
		note_layout(reader, insn);
		reader->last[1] = reader->last[0];
		reader->last[0] = *insn;
	}
	decoder_close(decoder);
}

const char *luajit_read_assembly(struct binary *bin, struct luajit_config *config,
				 uint64_t *exit_call)
{
	uint64_t start = constants_find_code(bin, handler_start, strlen(handler_start));
	struct extent interpreter = function_around(bin, start);
	struct reader reader = { .config = config };
	struct handler handler;
	uint32_t dispatch;

	if (!interpreter.size || interpreter.size > MAX_INTERPRETER_BYTES)
		return "the handler of its traces' exits";
	handler = read_handler(bin, start, &config->layout);
	if (handler.count < MEMBERS || !handler.call)
		return "an exit handler for 64-bit references (GC64)";
	read_interpreter(bin, interpreter, &reader);
	dispatch = config->global.dispatch;
	if (!handler.stores_base || !dispatch || !reader.traces || !reader.loads_constants)
		return "code that fits the layout";
	config->global.vmstate = dispatch + handler.members[VMSTATE];
	config->global.exitno = dispatch + handler.members[EXITNO];
	config->global.parent = dispatch + handler.members[PARENT];
	config->global.cur_L = dispatch + handler.members[CUR_L];
	config->global.jit_base = dispatch + handler.members[JIT_BASE];
	config->global.traces = dispatch + reader.traces;
	*exit_call = handler.call;
	return NULL;
}
