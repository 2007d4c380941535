#include "arch/references.h"

#include "elf/constants.h"
#include "elf/functions.h"

#define MAX_DECODED (4 << 20) /* instructions, for one search */
#define MAX_COPIES 8	      /* of a string, or of a function's slot in the GOT */

static bool operand_names(const struct operand *operand, uint64_t address, bool is_fixed)
{
	if ((uint64_t)operand->value != address)
		return false;
	if (operand->kind == OPERAND_NUMBER)
		return is_fixed;
	return operand->kind == OPERAND_MEMORY && !operand->in_thread &&
	       (is_fixed || operand->reg == NO_REGISTER);
}

static bool names(const struct insn *insn, uint64_t address, bool is_fixed)
{
	return insn->target == address || operand_names(&insn->to, address, is_fixed) ||
	       operand_names(&insn->from, address, is_fixed) ||
	       operand_names(&insn->with, address, is_fixed);
}

/* Only decoding from a function's start tells where its instructions begin. */
static void search(struct binary *bin, uint64_t address, bool calls_only, address_list *insns)
{
	bool is_fixed = !binary_is_position_independent(bin);
	struct decoder *decoder = decoder_open(bin);
	address_list candidates = { 0 };
	struct extent text;
	uint64_t at = 0, decoded = 0;

	if (address && binary_section(bin, ".text", &text))
		arch_scan(bin, text, address, &candidates);
	vec_each(candidate, &candidates) {
		struct extent function = function_around(bin, *candidate);
		const struct insn *insn;

		at = at > function.address ? at : function.address;
		for (; function.size && at <= *candidate && decoded++ < MAX_DECODED &&
		       (insn = decode(decoder, at));
		     at = insn_end(insn))
			if ((names(insn, address, is_fixed) ||
			     (at == *candidate && decode_completed(decoder, insn) == address)) &&
			    !(calls_only && insn_is_straight(insn)))
				vec_push(insns, at);
	}
	vec_free(&candidates);
	decoder_close(decoder);
}

void references_to(struct binary *bin, uint64_t address, address_list *insns)
{
	search(bin, address, false, insns);
}

void references_to_export(struct binary *bin, uint64_t address, address_list *insns)
{
	size_t count, slots = 0;
	const struct relocation *all = binary_relocations(bin, &count);

	for (size_t i = 0; i < count && slots < MAX_COPIES; i++) {
		if (all[i].value != address || !binary_got_holds(bin, all[i].address))
			continue;
		search(bin, all[i].address, false, insns);
		slots++;
	}
	if (!slots)
		search(bin, address, false, insns);
}

/* The stub that jumps through a slot of the GOT, or 0. */
static uint64_t stub_of(struct binary *bin, uint64_t slot)
{
	static const char *const sections[] = { ".plt.sec", ".plt.got", ".plt" };
	struct decoder *decoder = decoder_open(bin);
	const struct insn *insn;
	struct extent plt;
	uint64_t stub = 0;

	for (size_t i = 0; !stub && i < ARRAY_SIZE(sections); i++) {
		if (!binary_section(bin, sections[i], &plt))
			continue;
		for (uint64_t at = plt.address;
		     !stub && extent_holds(plt, at) && (insn = decode(decoder, at));
		     at = insn_end(insn))
			stub = decode_stub(decoder, insn, slot);
	}
	decoder_close(decoder);
	return stub;
}

void references_calls(struct binary *bin, uint64_t function, address_list *insns)
{
	size_t count, slots = 0;
	const struct relocation *all = binary_relocations(bin, &count);

	search(bin, function, true, insns);
	for (size_t i = 0; i < count && slots < MAX_COPIES; i++) {
		if (all[i].value != function || !binary_got_holds(bin, all[i].address))
			continue;
		search(bin, all[i].address, true, insns);
		search(bin, stub_of(bin, all[i].address), true, insns);
		slots++;
	}
}

/* The linker may keep a string as the tail of a longer one, so every place where it ends counts. */
void references_to_string(struct binary *bin, const char *text, address_list *insns)
{
	uint64_t at = 0;

	for (int i = 0; i < MAX_COPIES && (at = constants_next_string(bin, text, at)); i++)
		references_to(bin, at, insns);
}

struct extent function_with_string(struct binary *bin, const char *text)
{
	struct extent function = { 0 };
	address_list insns = { 0 };

	references_to_string(bin, text, &insns);
	if (insns.count)
		function = function_around(bin, insns.items[0]);
	vec_each(insn, &insns)
		if (!extent_holds(function, *insn))
			function = (struct extent){ 0 };
	vec_free(&insns);
	return function;
}
