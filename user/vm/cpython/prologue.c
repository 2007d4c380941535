/* Follows the caller's frame through the first instructions of the interpreter, in 3.11 and 3.12.
 * Code that is called from C very often spends a percent of its time there. */
#include "arch/eval.h"
#include "vm/cpython/cpython.h"

#define MAX_STEPS 160

struct tracker {
	struct eval *eval;
	struct value place;		 /* &tstate->cframe */
	struct value cframe;		 /* what was there: the caller's _PyCFrame */
	struct value frame_place, frame; /* the current_frame of that one */
	bool linked, current;
};

static void track_store(struct tracker *t, const struct insn *insn)
{
	if (insn->kind != INSN_MOVE || insn->to.kind != OPERAND_MEMORY)
		return;
	t->current |= value_equal(eval_address(t->eval, &insn->to), &t->place);
	t->linked |= value_equal(eval_outcome(t->eval), &t->cframe);
}

static void record(const struct tracker *t, struct cpython_prologue *prologue, uint64_t offset)
{
	int frame = eval_holder(t->eval, &t->frame), cframe = eval_holder(t->eval, &t->cframe);

	prologue->size = offset + 1;
	if (frame != NO_REGISTER) {
		prologue->caller[offset] = CPYTHON_CALLER_FRAME;
		prologue->reg[offset] = frame;
	} else if (cframe != NO_REGISTER) {
		prologue->caller[offset] = CPYTHON_CALLER_CFRAME;
		prologue->reg[offset] = cframe;
	} else if (t->linked) {
		prologue->caller[offset] = CPYTHON_CALLER_LINKED;
	}
}

static struct value loaded_from(const struct value *address)
{
	return (struct value){ .origin = ORIGIN_LOADED,
			       .size = sizeof(uint64_t),
			       .source = address };
}

/* The compiler orders the stores as it likes, but all come before the next branch. */
void cpython_find_prologue(const struct vm *vm, struct cpython_config *config)
{
	struct cpython_prologue *prologue = &config->prologue;
	uint64_t start = config->at.state.cframe_previous ? cpython_find_eval(vm) : 0;
	struct tracker t = { .place = { .origin = ORIGIN_START,
					.reg = convention.arguments[0],
					.offset = config->at.state.cframe } };
	const struct insn *insn;

	if (!start)
		return;
	t.cframe = t.frame_place = loaded_from(&t.place);
	t.frame_place.offset = config->at.state.current_frame;
	t.frame = loaded_from(&t.frame_place);
	t.eval = eval_open(vm->module->binary, start, EVAL_STRAIGHT, MAX_STEPS);
	while ((insn = eval_next(t.eval))) {
		if (t.current) {
			prologue->address = prologue->address ?: insn->address;
			if (!insn_is_straight(insn) ||
			    insn->address - prologue->address >= CPYTHON_PROLOGUE_BYTES)
				break;
			record(&t, prologue, insn->address - prologue->address);
		}
		track_store(&t, insn);
	}
	eval_close(t.eval);
}
