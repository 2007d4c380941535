#include "vm/interpreter.h"

#include "elf/functions.h"

#define MAX_FUNCTION_BYTES (1 << 20)
#define MAX_PARTS 64
#define PLACES 8

enum part_role interpreter_role(const struct interpreter *interpreter, uint64_t address)
{
	vec_each(part, &interpreter->parts)
		if (extent_holds(part->code, address))
			return part->role;
	return PART_NONE;
}

/* A tail call leads to where nothing but the return address is on the stack. */
static bool continues_a_frame(struct binary *bin, uint64_t address)
{
	struct unwind_row row = unwind_row_at(bin, address);

	return row.kind == UNWIND_FRAME || (row.kind == UNWIND_STACK && row.words > 1);
}

void interpreter_add(struct interpreter *interpreter, struct binary *bin, uint64_t address,
		     enum part_role role)
{
	struct extent function = function_around(bin, address);
	struct decoder *decoder;
	const struct insn *insn;

	if (!function.size || function.size > MAX_FUNCTION_BYTES ||
	    interpreter->parts.count >= MAX_PARTS || interpreter_role(interpreter, address))
		return;
	vec_push(&interpreter->parts, (struct interpreter_part){ function, role });
	decoder = decoder_open(bin);
	for (uint64_t at = function.address;
	     extent_holds(function, at) && (insn = decode(decoder, at)); at = insn_end(insn))
		if (insn->target && insn->kind != INSN_CALL &&
		    !interpreter_role(interpreter, insn->target) &&
		    continues_a_frame(bin, insn->target))
			interpreter_add(interpreter, bin, insn->target, role);
	decoder_close(decoder);
}

/* A place may be in an epilogue, where the frame is smaller. */
void interpreter_lend_frame(struct interpreter *interpreter, struct binary *bin, uint64_t address)
{
	struct extent function = function_around(bin, address);

	for (uint64_t i = 1; i < PLACES; i++) {
		struct unwind_row row =
			unwind_row_at(bin, function.address + function.size * i / PLACES);

		if ((row.kind == UNWIND_STACK || row.kind == UNWIND_FRAME) &&
		    row.words > interpreter->jit_frame.words)
			interpreter->jit_frame = row;
	}
}
