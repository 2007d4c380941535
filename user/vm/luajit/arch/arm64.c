/* Reads what vm_arm64.dasc has made. GLREG is x22, and leads to the global_State itself. */
#include <string.h>

#include "arch/insn.h"
#include "elf/constants.h"
#include "elf/functions.h"
#include "vm/luajit/luajit.h"

#define GLOBAL 22
#define STATE 23
#define MAX_HANDLER_STEPS 64
#define MAX_INTERPRETER_BYTES (64 << 10)
#define TRACE_STEPS 3 /* from the load of the table of traces to that of one */

/* No compiler follows "stp x28, x29, [sp, #480]" with "stp d30, d31, [sp, #240]". */
static const char handler_saved[] = "\xfc\x77\x1e\xa9\xfe\x7f\x0f\x6d";

/* The handler then first touches these members in this order. */
enum member {
	CUR_L,
	JIT_BASE,
	VMSTATE,
	EXITNO,
	PARENT,
	MEMBERS
};

struct handler {
	uint32_t members[MEMBERS];
	size_t count;
	bool stores_base;
	uint64_t call;
};

static struct handler read_handler(struct decoder *decoder, uint64_t at,
				   const struct luajit_layout *layout)
{
	struct handler handler = { 0 };
	const struct insn *insn;

	for (int i = 0; i < MAX_HANDLER_STEPS && !handler.call && (insn = decode(decoder, at));
	     i++, at = insn_end(insn)) {
		bool loads = handler.count < VMSTATE;
		const struct operand *member = loads ? &insn->from : &insn->to;

		if (handler.count < MEMBERS && member->kind == OPERAND_MEMORY &&
		    member->reg == GLOBAL &&
		    member->size == (loads ? sizeof(uint64_t) : sizeof(uint32_t)))
			handler.members[handler.count++] = member->value;
		handler.stores_base |= insn->to.kind == OPERAND_MEMORY && insn->to.reg == STATE &&
				       insn->to.value == layout->state.base;
		if (insn->kind == INSN_CALL)
			handler.call = insn->address;
	}
	return handler;
}

/* BC_JLOOP loads J->trace[RD], and then that one's mcode. */
static uint32_t find_traces(struct decoder *decoder, struct extent code,
			    const struct luajit_layout *layout)
{
	struct insn table = { 0 };
	const struct insn *insn;
	int trace = NO_REGISTER;

	for (uint64_t at = code.address; extent_holds(code, at) && (insn = decode(decoder, at));
	     at = insn_end(insn)) {
		const struct operand *from = &insn->from;

		if (insn->kind != INSN_MOVE || from->kind != OPERAND_MEMORY ||
		    from->size != sizeof(uint64_t))
			continue;
		if (trace != NO_REGISTER && from->reg == trace &&
		    from->value == layout->trace.mcode)
			return table.from.value;
		trace = at - table.address <= (uint64_t)TRACE_STEPS * insn->size &&
					from->reg == table.to.reg && from->scale == sizeof(uint64_t)
				? insn->to.reg
				: NO_REGISTER;
		if (from->reg == GLOBAL)
			table = *insn;
	}
	return 0;
}

const char *luajit_read_assembly(struct binary *bin, struct luajit_config *config,
				 uint64_t *exit_call)
{
	uint64_t start = constants_find_code(bin, handler_saved, strlen(handler_saved));
	struct extent interpreter = function_around(bin, start);
	struct decoder *decoder;
	struct handler handler;

	if (!interpreter.size || interpreter.size > MAX_INTERPRETER_BYTES)
		return "the handler of its traces' exits";
	decoder = decoder_open(bin);
	handler = read_handler(decoder, start, &config->layout);
	config->global.traces = find_traces(decoder, interpreter, &config->layout);
	decoder_close(decoder);
	if (handler.count < MEMBERS || !handler.call || !handler.stores_base ||
	    !config->global.traces)
		return "code that fits the layout";
	config->interpreter = interpreter.address;
	config->interpreter_size = interpreter.size;
	config->global.cur_L = handler.members[CUR_L];
	config->global.jit_base = handler.members[JIT_BASE];
	config->global.vmstate = handler.members[VMSTATE];
	config->global.exitno = handler.members[EXITNO];
	config->global.parent = handler.members[PARENT];
	*exit_call = handler.call;
	return NULL;
}
