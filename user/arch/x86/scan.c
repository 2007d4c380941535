/* An instruction names an address in four bytes: as the distance from its own end, or in a program
 * at a fixed address also outright. */
#include <string.h>

#include "arch/insn.h"

#define CHUNK_BYTES (128 << 10)
#define FIELD_BYTES 4
#define MAX_IMMEDIATE_BYTES 4 /* which may follow the distance */
#define MAX_FOUND (1 << 20)

void arch_scan(const struct binary *bin, struct extent code, uint64_t wanted, address_list *found)
{
	bool is_fixed = !binary_is_position_independent(bin);
	uint8_t *chunk = xcalloc(CHUNK_BYTES, 1);
	size_t size;

	for (uint64_t at = code.address; extent_holds(code, at) && found->count < MAX_FOUND;
	     at += size - (FIELD_BYTES - 1)) {
		uint64_t left = code.address + code.size - at;
		uint32_t distance = wanted - (at + FIELD_BYTES);

		size = binary_read_some(bin, at, chunk, left < CHUNK_BYTES ? left : CHUNK_BYTES);
		if (size < FIELD_BYTES)
			break;
		for (uint32_t i = 0; i + FIELD_BYTES <= size; i++) {
			uint32_t field;

			memcpy(&field, chunk + i, sizeof(field));
			if (distance - i - field <= MAX_IMMEDIATE_BYTES ||
			    (field == wanted && is_fixed))
				vec_push(found, at + i);
		}
	}
	free(chunk);
}

uint64_t decode_completed(struct decoder *decoder, const struct insn *insn)
{
	(void)decoder, (void)insn;
	return 0;
}

void decode_cases(struct decoder *decoder, const struct insn *jump, address_list *cases)
{
	(void)decoder, (void)jump, (void)cases;
}

/* Stubs are aligned, and only a landing pad can come before the jump. */
uint64_t decode_stub(struct decoder *decoder, const struct insn *insn, uint64_t slot)
{
	(void)decoder;
	if (insn->kind != INSN_JUMP || insn->from.kind != OPERAND_MEMORY ||
	    insn->from.reg != NO_REGISTER || (uint64_t)insn->from.value != slot)
		return 0;
	return insn->address & ~(uint64_t)(sizeof(uint64_t) - 1);
}

uint64_t decode_named(struct decoder *decoder, const struct insn *insn)
{
	(void)decoder;
	return insn->from.kind == OPERAND_MEMORY && insn->from.reg == NO_REGISTER ? insn->from.value
										  : 0;
}

void arch_scan_constant(const char *bytes, struct extent code, uint32_t wanted, uint32_t flags,
			address_list *found)
{
	const char *end = bytes + code.size, *at = bytes + sizeof(uint16_t);
	uint16_t upper = wanted >> 16;

	for (; at < end && (at = memmem(at, end - at, &upper, sizeof(upper))); at++) {
		uint32_t constant;

		memcpy(&constant, at - sizeof(uint16_t), sizeof(constant));
		if ((constant & ~flags) == (wanted & ~flags) && (constant & wanted) == wanted)
			vec_push(found, code.address + (at - bytes));
	}
}
