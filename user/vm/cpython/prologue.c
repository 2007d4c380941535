/* Follows the caller's frame through the first instructions of the interpreter, in 3.11 and 3.12.
 * Code that is called from C very often spends a percent of its time there. */
#include "elf/x86.h"
#include "vm/cpython/cpython.h"

#define MAX_LEAD_BYTES 256 /* before the new _PyCFrame is made current */
#define NO_REGISTER (-1)

struct tracker {
	const struct cpython_layout *at;
	int cframe, frame; /* the registers that hold the caller's */
	bool loaded, linked, current;
};

static bool is_field(const cs_x86_op *operand, unsigned offset)
{
	return operand->type == X86_OP_MEM && operand->size == sizeof(uint64_t) &&
	       operand->mem.disp == offset && x86_saved_index(operand->mem.base) != NO_REGISTER;
}

static void track_load(struct tracker *t, int to, const cs_x86_op *from, bool is_move)
{
	bool loads_frame = is_move && is_field(from, t->at->current_frame) &&
			   x86_saved_index(from->mem.base) == t->cframe;

	if (to == t->cframe)
		t->cframe = NO_REGISTER;
	if (to == t->frame)
		t->frame = NO_REGISTER;
	if (loads_frame) {
		t->frame = to;
	} else if (is_move && !t->loaded && is_field(from, t->at->cframe)) {
		t->cframe = to;
		t->loaded = true;
	}
}

static void track(struct tracker *t, const cs_insn *insn)
{
	const cs_x86_op *to = &insn->detail->x86.operands[0], *from = to + 1;
	bool is_move = insn->id == X86_INS_MOV;

	if (to->type == X86_OP_REG && insn->id != X86_INS_CMP && insn->id != X86_INS_TEST)
		track_load(t, x86_saved_index(to->reg), from, is_move);
	else if (is_move && t->loaded && is_field(to, t->at->cframe))
		t->current = true;
	else if (is_move && from->type == X86_OP_REG && t->cframe != NO_REGISTER)
		t->linked |= x86_saved_index(from->reg) == t->cframe;
}

static void record(const struct tracker *t, struct cpython_prologue *prologue, uint64_t address)
{
	typeof(*prologue->at) *at;

	prologue->address = prologue->address ?: address;
	prologue->size = address - prologue->address + 1;
	at = &prologue->at[prologue->size - 1];
	if (t->frame != NO_REGISTER)
		*at = (typeof(*at)){ CPYTHON_CALLER_FRAME, t->frame };
	else if (t->cframe != NO_REGISTER)
		*at = (typeof(*at)){ CPYTHON_CALLER_CFRAME, t->cframe };
	else if (t->linked)
		at->caller = CPYTHON_CALLER_LINKED;
}

/* The compiler orders the stores as it likes, but all come before the next branch. */
void cpython_find_prologue(const struct vm *vm, struct cpython_config *config)
{
	struct tracker t = { .at = &config->at, .cframe = NO_REGISTER, .frame = NO_REGISTER };
	struct x86_decoder *decoder;
	const cs_insn *insn;
	struct symbol eval;
	uint64_t end;

	if (!config->at.cframe || !binary_export(vm->module->binary, CPYTHON_EVAL, &eval))
		return;
	decoder = x86_open(vm->module->binary);
	end = eval.address + MAX_LEAD_BYTES;
	for (uint64_t at = eval.address; at < end && (insn = x86_decode(decoder, at));
	     at += insn->size) {
		if (t.current && x86_branch_target(insn))
			break;
		if (t.current) {
			record(&t, &config->prologue, at);
			end = config->prologue.address + CPYTHON_PROLOGUE_BYTES;
		}
		track(&t, insn);
	}
	x86_close(decoder);
}
