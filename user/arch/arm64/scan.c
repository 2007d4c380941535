/* It takes two instructions to name most addresses: adrp gives the page, and an add, a load or a
 * store the last twelve bits. GCC reaches a file's own variables from one such address, an anchor.
 */
#include <string.h>

#include "arch/arm64/encoding.h"
#include "arch/insn.h"

#define PAGE_MASK 0xfffULL
#define CHUNK_WORDS (32 << 10)
#define MAX_FOUND (1 << 20)
#define MAX_LOOK_BACK 4096 /* instructions: a page may be loaded once for a whole loop */
#define MAX_SWITCH_STEPS 24
#define MAX_CASES 1024

#define IS_ADD(word) matches(word, 0xffc00000, 0x91000000)
#define HAS_SCALED_OFFSET(word) matches(word, 0x3b000000, 0x39000000)

/* The register to which it adds such bits, and those; else NO_REGISTER. */
static int low_part(uint32_t word, uint64_t *low)
{
	unsigned scale = bits(word, 26, 1) && bits(word, 23, 1) ? 4 : bits(word, 30, 2);

	*low = (uint64_t)bits(word, 10, 12) << (IS_ADD(word) ? 0 : scale);
	return (IS_ADD(word) || HAS_SCALED_OFFSET(word)) && bits(word, 5, 5) != ARM64_SP
		       ? (int)bits(word, 5, 5)
		       : NO_REGISTER;
}

static bool names_directly(uint32_t word, uint64_t address, uint64_t wanted)
{
	struct insn insn;

	if (!matches(word, 0x18000000, 0x10000000) && !IS_LITERAL_LOAD(word))
		return false;
	if (matches(word, 0x7c000000, 0x14000000))
		return address + signed_bits(word, 0, 26) * INSN_BYTES == wanted;
	if (wanted - address + (1 << 20) >= 2 << 20 || IS_ADRP(word))
		return false;
	arm64_translate(word, address, &insn);
	return insn.target == wanted ||
	       (insn.from.kind == OPERAND_MEMORY && (uint64_t)insn.from.value == wanted);
}

static bool may_name(uint32_t word, uint64_t at, uint64_t wanted, uint64_t *held)
{
	uint64_t low, address;
	int base = low_part(word, &low);

	if (IS_ADRP(word)) {
		held[bits(word, 0, 5)] = (at & ~PAGE_MASK) +
					 (signed_bits(word, 5, 19) * 4 + bits(word, 29, 2)) * 4096;
		held[REGISTERS + bits(word, 0, 5)] = 0;
		return false;
	}
	if (base == NO_REGISTER)
		return names_directly(word, at, wanted);
	address = held[base] + low;
	if (address == wanted || (held[REGISTERS + base] && held[REGISTERS + base] + low == wanted))
		return true;
	if (IS_ADD(word) && held[base])
		held[REGISTERS + bits(word, 0, 5)] = address;
	return false;
}

void arch_scan(const struct binary *bin, struct extent code, uint64_t wanted, address_list *found)
{
	uint32_t *chunk = xcalloc(CHUNK_WORDS, INSN_BYTES);
	uint64_t held[2 * REGISTERS] = { 0 }; /* each register's last page, then its last anchor */
	size_t count = 1;

	for (uint64_t at = code.address;
	     count && extent_holds(code, at) && found->count < MAX_FOUND;) {
		count = binary_read_some(bin, at, chunk, (size_t)CHUNK_WORDS * INSN_BYTES) /
			INSN_BYTES;
		for (size_t i = 0; i < count && extent_holds(code, at); i++, at += INSN_BYTES)
			if (may_name(chunk[i], at, wanted, held))
				vec_push(found, at);
	}
	free(chunk);
}

/* The upper half has a movz or a movk of its own. */
void arch_scan_constant(const char *bytes, struct extent code, uint32_t wanted, uint32_t flags,
			address_list *found)
{
	uint32_t word;

	(void)flags;
	for (uint64_t at = 0; at < code.size; at += INSN_BYTES) {
		memcpy(&word, bytes + at, sizeof(word));
		if (matches(word, 0x5fffffe0, 0x52a00000 | wanted >> 16 << 5))
			vec_push(found, code.address + at);
	}
}

/* The nearest instruction before an address that writes a register. */
static bool find_writer(struct decoder *decoder, uint64_t address, int reg, unsigned steps,
			struct insn *writer)
{
	for (; steps-- && reg != NO_REGISTER && address >= INSN_BYTES;) {
		address -= INSN_BYTES;
		arm64_translate(decoder_word(decoder, address), address, writer);
		if (writer->written & REGISTER_BIT(reg))
			return true;
	}
	return false;
}

/* An epilogue that restores the register may lie between the two. */
static uint64_t completed(struct decoder *decoder, uint64_t address, bool may_be_anchored)
{
	uint64_t low, at = address, anchor;
	int base = low_part(decoder_word(decoder, at), &low);
	struct insn writer;

	while (address - at < (uint64_t)MAX_LOOK_BACK * INSN_BYTES &&
	       find_writer(decoder, at, base, MAX_LOOK_BACK, &writer)) {
		at = writer.address;
		if (IS_ADRP(decoder_word(decoder, at)))
			return writer.from.value + low;
		if (may_be_anchored && IS_ADD(decoder_word(decoder, at)) &&
		    (anchor = completed(decoder, at, false)))
			return anchor + low;
		if (writer.from.kind != OPERAND_MEMORY || writer.from.reg != ARM64_SP)
			break;
	}
	return 0;
}

uint64_t decode_completed(struct decoder *decoder, const struct insn *insn)
{
	return completed(decoder, insn->address, true);
}

uint64_t decode_named(struct decoder *decoder, const struct insn *insn)
{
	if (insn->from.kind != OPERAND_MEMORY || insn->from.reg != NO_REGISTER)
		return decode_completed(decoder, insn);
	return IS_ADRP(decoder_word(decoder, insn->address)) ? 0 : insn->from.value;
}

/* The number of cases, from the comparison that guards the switch. */
static size_t count_cases(struct decoder *decoder, uint64_t address)
{
	struct insn insn;

	for (int i = 0; i < MAX_SWITCH_STEPS && address >= INSN_BYTES; i++) {
		address -= INSN_BYTES;
		arm64_translate(decoder_word(decoder, address), address, &insn);
		if (insn.kind == INSN_COMPARE && insn.with.kind == OPERAND_NUMBER)
			return (uint64_t)insn.with.value < MAX_CASES ? insn.with.value + 1
								     : MAX_CASES;
	}
	return MAX_CASES;
}

/* Compilers load a count of instructions from a table, and add it to the address of a label. */
void decode_cases(struct decoder *decoder, const struct insn *jump, address_list *cases)
{
	struct insn sum, label, load, table;
	uint64_t at;
	size_t count;

	if (!find_writer(decoder, jump->address, jump->from.reg, MAX_SWITCH_STEPS, &sum) ||
	    sum.kind != INSN_ADDRESS || sum.from.scale != INSN_BYTES ||
	    !find_writer(decoder, sum.address, sum.from.reg, MAX_SWITCH_STEPS, &label) ||
	    label.kind != INSN_ADDRESS ||
	    !find_writer(decoder, sum.address, sum.from.index, MAX_SWITCH_STEPS, &load) ||
	    load.from.kind != OPERAND_MEMORY || load.from.size > sizeof(uint32_t) ||
	    !find_writer(decoder, load.address, load.from.reg, MAX_LOOK_BACK, &table) ||
	    !(at = decode_completed(decoder, &table)))
		return;
	count = count_cases(decoder, load.address);
	for (size_t i = 0; i < count; i++, at += load.from.size) {
		bool is_signed =
			matches(decoder_word(decoder, sum.address), 0x00208000, 0x00208000);
		uint64_t entry = 0, sign = (uint64_t)is_signed << (8 * load.from.size - 1);

		if (!binary_read(decoder_binary(decoder), at, &entry, load.from.size))
			vec_push(cases, label.from.value + ((entry ^ sign) - sign) * INSN_BYTES);
	}
}

/* It is adrp, ldr, add and br, after a landing pad if the program has those. */
uint64_t decode_stub(struct decoder *decoder, const struct insn *insn, uint64_t slot)
{
	const uint32_t landing_pad = 0xd503245f;
	uint64_t start = insn->address - INSN_BYTES;

	if (insn->kind != INSN_MOVE || !IS_ADRP(decoder_word(decoder, start)) ||
	    decode_completed(decoder, insn) != slot)
		return 0;
	return decoder_word(decoder, start - INSN_BYTES) == landing_pad ? start - INSN_BYTES
									: start;
}
