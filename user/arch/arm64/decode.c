/* Turns arm64 code into the neutral form. Capstone 4 knows neither pointer authentication nor the
 * newer atomics, and the few classes that matter here are quickly told apart. Any other instruction
 * is INSN_OTHER, and is taken to write what its class can. */
#include "arch/arm64/encoding.h"
#include "arch/insn.h"

#define CHUNK_WORDS 1024
#define WORD sizeof(uint64_t)

struct decoder {
	const struct binary *bin;
	struct insn insn;
	uint64_t start; /* of `words` */
	size_t count;
	uint32_t words[CHUNK_WORDS];
};

struct decoder *decoder_open(const struct binary *bin)
{
	struct decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->bin = bin;
	return decoder;
}

void decoder_close(struct decoder *decoder)
{
	free(decoder);
}

const struct binary *decoder_binary(const struct decoder *decoder)
{
	return decoder->bin;
}

static struct operand make_operand(enum operand_kind kind, unsigned size, int reg, int64_t value)
{
	return (struct operand){ value, kind, size, (int8_t)reg, NO_REGISTER, 0, false };
}

static struct operand number(int64_t value)
{
	return make_operand(OPERAND_NUMBER, WORD, NO_REGISTER, value);
}

static struct operand none(void)
{
	return make_operand(OPERAND_NONE, 0, NO_REGISTER, 0);
}

/* The register in the five bits from `low` on, where 31 is the stack pointer. */
static struct operand pointer_at(uint32_t word, unsigned low, unsigned size)
{
	return make_operand(OPERAND_REGISTER, size, (int)bits(word, low, 5), 0);
}

static struct operand source_at(uint32_t word, unsigned low, unsigned size)
{
	return bits(word, low, 5) == ARM64_SP ? number(0) : pointer_at(word, low, size);
}

static struct operand result_at(uint32_t word, unsigned low, unsigned size)
{
	return make_operand(OPERAND_REGISTER, size,
			    bits(word, low, 5) == ARM64_SP ? NO_REGISTER : (int)bits(word, low, 5),
			    0);
}

static unsigned width_of(uint32_t word)
{
	return word >> 31 ? WORD : sizeof(uint32_t);
}

static void set(struct insn *insn, enum insn_kind kind, struct operand to, struct operand from,
		struct operand with)
{
	insn->kind = kind;
	insn->to = to;
	insn->from = from;
	insn->with = with;
}

/* A run of ones, rotated within an element that repeats. */
static uint64_t bit_pattern(uint32_t word)
{
	unsigned ones = bits(word, 10, 6), turn = bits(word, 16, 6), size = 64;
	uint64_t element, mask;

	for (unsigned marks = bits(word, 22, 1) << 6 | (~ones & 63); size > 2 && !(marks & size);)
		size /= 2;
	mask = ~0ULL >> (64 - size);
	element = ~0ULL >> (63 - ones % size);
	turn %= size;
	element = turn ? (element >> turn | element << (size - turn)) & mask : element;
	return element * (~0ULL / mask) & (word >> 31 ? ~0ULL : UINT32_MAX);
}

static void add_or_subtract(struct insn *insn, uint32_t word, struct operand to,
			    struct operand from, struct operand with)
{
	bool subtracts = bits(word, 30, 1);

	if (bits(word, 29, 1) && bits(word, 0, 5) == ARM64_SP) {
		with.value = subtracts ? with.value : -with.value;
		set(insn, INSN_COMPARE, none(), from, with);
	} else if (with.kind == OPERAND_NUMBER && !with.value) {
		set(insn, INSN_MOVE, to, from, none());
	} else {
		set(insn, subtracts ? INSN_SUBTRACT : INSN_ADD, to, from, with);
	}
}

static void logical(struct insn *insn, uint32_t word, struct operand to, struct operand with)
{
	struct operand from = source_at(word, 5, to.size);
	unsigned operation = bits(word, 29, 2);

	if (operation == 3 && bits(word, 0, 5) == ARM64_SP)
		set(insn, INSN_TEST, none(), from, with);
	else if (operation == 1 && from.kind == OPERAND_NUMBER)
		set(insn, INSN_MOVE, to, with, none());
	else
		set(insn, operation % 3 ? INSN_OTHER : INSN_AND, to, from, with);
}

/* movk fills in bits that its movz has left as zeros. */
static void move_wide(struct insn *insn, uint32_t word, struct operand to)
{
	uint64_t value = (uint64_t)bits(word, 5, 16) << 16 * bits(word, 21, 2);
	unsigned operation = bits(word, 29, 2);

	if (operation == 3)
		set(insn, INSN_ADD, to, source_at(word, 0, to.size), number((int64_t)value));
	else
		set(insn, INSN_MOVE, to, number((int64_t)(operation ? value : ~value)), none());
}

/* Widening, and shifts. */
static void bit_field(struct insn *insn, uint32_t word, struct operand to)
{
	unsigned turn = bits(word, 16, 6), last = bits(word, 10, 6), width = 8 * to.size;

	set(insn, INSN_OTHER, to, source_at(word, 5, to.size), none());
	if (bits(word, 29, 2) == 1)
		return;
	if (!turn && (last == 7 || last == 15 || last == 31))
		set(insn, INSN_MOVE, to, source_at(word, 5, (last + 1) / 8), none());
	else if (last < turn && turn < width)
		set(insn, INSN_MULTIPLY, to, insn->from, number((int64_t)(1ULL << (width - turn))));
	else if (last >= turn)
		insn->with = number(turn); /* a shift to the right, or a field */
}

static void with_immediate(struct insn *insn, uint32_t word)
{
	unsigned size = width_of(word);
	struct operand to = result_at(word, 0, size);
	int64_t distance = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);

	switch (bits(word, 23, 3)) {
	case 0:
	case 1:
		distance = IS_ADRP(word) ? (int64_t)(insn->address & ~0xfffULL) + distance * 4096
					 : (int64_t)insn->address + distance;
		set(insn, INSN_ADDRESS, result_at(word, 0, WORD),
		    make_operand(OPERAND_MEMORY, WORD, NO_REGISTER, distance), none());
		break;
	case 2:
		add_or_subtract(insn, word, pointer_at(word, 0, size), pointer_at(word, 5, size),
				number((int64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1)));
		break;
	case 4:
		logical(insn, word, pointer_at(word, 0, size), number((int64_t)bit_pattern(word)));
		break;
	case 5:
		move_wide(insn, word, to);
		break;
	case 6:
		bit_field(insn, word, to);
		break;
	default:
		set(insn, INSN_OTHER, to, source_at(word, 5, size), none());
	}
}

/* A sum with a shifted register is an address with an index. */
static void add_registers(struct insn *insn, uint32_t word)
{
	bool extends = bits(word, 21, 1), subtracts = bits(word, 30, 1);
	unsigned size = width_of(word), shift = bits(word, 10, extends ? 3 : 6);
	struct operand to = extends ? pointer_at(word, 0, size) : result_at(word, 0, size);
	struct operand from = extends ? pointer_at(word, 5, size) : source_at(word, 5, size);
	struct operand with = source_at(word, 16, size);

	add_or_subtract(insn, word, to, from, with);
	if (!shift || insn->kind == INSN_COMPARE || insn->kind == INSN_MOVE)
		return;
	if (!extends && bits(word, 22, 2)) {
		insn->kind = INSN_OTHER;
	} else if (subtracts || shift > 7) {
		set(insn, INSN_MULTIPLY, to, with,
		    number((int64_t)((subtracts ? ~0ULL : 1ULL) << shift)));
		insn->second = from;
	} else {
		set(insn, INSN_ADDRESS, to, make_operand(OPERAND_MEMORY, size, from.reg, 0),
		    none());
		insn->from.index = with.reg;
		insn->from.scale = 1U << shift;
	}
}

static void with_registers(struct insn *insn, uint32_t word)
{
	unsigned size = width_of(word);
	struct operand to = result_at(word, 0, size);

	set(insn, INSN_OTHER, to, source_at(word, 5, size), source_at(word, 16, size));
	if (matches(word, 0x1f20fc00, 0x0a000000)) {
		logical(insn, word, to, insn->with);
	} else if (matches(word, 0x1f000000, 0x0b000000)) {
		add_registers(insn, word);
	} else if (matches(word, 0x1f608000, 0x1b000000) || matches(word, 0x1f608000, 0x1b200000)) {
		insn->kind = INSN_MULTIPLY; /* madd, smaddl, umaddl */
		insn->second = source_at(word, 10, size);
	} else if (matches(word, 0x1fe00000, 0x1a400000)) { /* ccmp and ccmn set only flags */
		set(insn, INSN_COMPARE, none(), insn->from,
		    bits(word, 11, 1) ? number(bits(word, 16, 5)) : insn->with);
	}
}

/* The register of a load or a store, which may be a vector's. */
static struct operand moved_at(uint32_t word, unsigned low, unsigned size, bool loads)
{
	if (bits(word, 26, 1))
		return make_operand(OPERAND_REGISTER, size, NO_REGISTER, 0);
	return loads ? result_at(word, low, size < WORD ? sizeof(uint32_t) : WORD)
		     : source_at(word, low, size);
}

static void transfer(struct insn *insn, uint32_t word, struct operand memory, bool loads)
{
	struct operand moved = moved_at(word, 0, memory.size, loads);

	set(insn, INSN_MOVE, loads ? moved : memory, loads ? memory : moved, none());
}

/* `mode` is 1 if the base moves after the access, and 3 if before. */
static struct operand stepping(struct insn *insn, uint32_t word, unsigned size, int64_t offset,
			       unsigned mode)
{
	insn->base_step = mode % 2 ? (int32_t)offset : 0;
	return make_operand(OPERAND_MEMORY, size, (int)bits(word, 5, 5), mode == 1 ? 0 : offset);
}

static void move_pair(struct insn *insn, uint32_t word)
{
	unsigned size = bits(word, 26, 1) ? 4U << bits(word, 30, 2) : 4U << bits(word, 31, 1);
	bool loads = bits(word, 22, 1);

	transfer(insn, word,
		 stepping(insn, word, size, signed_bits(word, 15, 7) * size, bits(word, 23, 2)),
		 loads);
	insn->second = moved_at(word, 10, size, loads);
}

static void move_one(struct insn *insn, uint32_t word)
{
	bool is_vector = bits(word, 26, 1), loads = bits(word, 22, is_vector ? 1 : 2);
	unsigned size = is_vector && bits(word, 23, 1) ? 16 : 1U << bits(word, 30, 2);
	struct operand memory = make_operand(OPERAND_MEMORY, size, (int)bits(word, 5, 5), 0);

	if (bits(word, 24, 1)) {
		memory.value = (int64_t)bits(word, 10, 12) * size;
	} else if (!bits(word, 21, 1)) {
		memory = stepping(insn, word, size, signed_bits(word, 12, 9), bits(word, 10, 2));
	} else if (bits(word, 10, 2) == 2) {
		memory.index = result_at(word, 16, WORD).reg;
		memory.scale = memory.index == NO_REGISTER ? 0 : bits(word, 12, 1) ? size : 1;
	} else if (!matches(word, 0x3ffffc00,
			    0x38bfc000)) { /* an atomic operation; ldapr is a load */
		set(insn, INSN_OTHER, result_at(word, 0, WORD), memory, none());
		return;
	}
	if (is_vector || size != WORD || bits(word, 22, 2) != 2) /* else a prefetch */
		transfer(insn, word, memory, loads);
}

static void load_or_store(struct insn *insn, uint32_t word)
{
	struct operand memory =
		make_operand(OPERAND_MEMORY, 1U << bits(word, 30, 2), (int)bits(word, 5, 5), 0);

	if (IS_LITERAL_LOAD(word) && bits(word, 30, 2) < 3) {
		transfer(insn, word,
			 make_operand(OPERAND_MEMORY, 4U << bits(word, 30, 1), NO_REGISTER,
				      (int64_t)insn->address +
					      signed_bits(word, 5, 19) * INSN_BYTES),
			 true);
	} else if (matches(word, 0x3a000000, 0x28000000)) {
		move_pair(insn, word);
	} else if (matches(word, 0x3a000000, 0x38000000)) {
		move_one(insn, word);
	} else if (matches(word, 0x3fa00000, 0x08800000)) { /* ldar, stlr */
		transfer(insn, word, memory, bits(word, 22, 1));
	} else if (bits(word, 26, 1)) { /* of several vectors */
		insn->written = bits(word, 23, 1) ? REGISTER_BIT(memory.reg) : 0;
	} else if (!IS_LITERAL_LOAD(word)) {
		insn->from = memory;
		insn->written = (REGISTER_BIT(bits(word, 0, 5)) | REGISTER_BIT(bits(word, 10, 5)) |
				 REGISTER_BIT(bits(word, 16, 5))) &
				~REGISTER_BIT(ARM64_SP);
	}
}

static void lead_to(struct insn *insn, enum insn_kind kind, int64_t instructions)
{
	insn->target = insn->address + instructions * INSN_BYTES;
	set(insn, kind, none(), number((int64_t)insn->target), none());
}

static void branch_on_bits(struct insn *insn, uint32_t word, unsigned distance_bits, uint64_t mask)
{
	lead_to(insn, INSN_BRANCH, signed_bits(word, 5, distance_bits));
	insn->condition = bits(word, 24, 1) ? CONDITION_NOT_EQUAL : CONDITION_EQUAL;
	insn->with = source_at(word, 0, width_of(word));
	insn->second = number((int64_t)mask);
}

static void system_instruction(struct insn *insn, uint32_t word)
{
	struct operand thread = make_operand(OPERAND_MEMORY, WORD, NO_REGISTER, 0);

	thread.in_thread = true;
	if (matches(word, 0xfffff01f,
		    0xd503201f)) /* hints: nop, bti, and signing the link register */
		insn->kind = INSN_NOP;
	else if (matches(word, 0xffffffe0, 0xd53bd040))
		set(insn, INSN_ADDRESS, result_at(word, 0, WORD), thread, none());
	else if (matches(word, 0xffe00000, 0xd5200000)) /* another mrs */
		insn->to = result_at(word, 0, WORD);
	else if (matches(word, 0xffe0001f, 0xd4000001)) /* svc */
		insn->written = REGISTER_BIT(convention.result);
	else if (matches(word, 0xff000000, 0xd4000000))
		insn->kind = INSN_TRAP;
}

static void control(struct insn *insn, uint32_t word)
{
	static const uint8_t conditions[] = { CONDITION_EQUAL,	  CONDITION_NOT_BELOW,
					      CONDITION_NEGATIVE, CONDITION_OVERFLOW,
					      CONDITION_ABOVE,	  CONDITION_NOT_LESS,
					      CONDITION_GREATER };
	static const uint8_t by_register[] = { INSN_JUMP, INSN_CALL, INSN_RETURN, INSN_TRAP };

	if (matches(word, 0x7c000000, 0x14000000)) {
		lead_to(insn, word >> 31 ? INSN_CALL : INSN_JUMP, signed_bits(word, 0, 26));
	} else if (matches(word, 0x7e000000, 0x34000000)) {
		branch_on_bits(insn, word, 19, word >> 31 ? ~0ULL : UINT32_MAX);
	} else if (matches(word, 0x7e000000, 0x36000000)) {
		branch_on_bits(insn, word, 14,
			       1ULL << (bits(word, 31, 1) << 5 | bits(word, 19, 5)));
	} else if (matches(word, 0xff000000, 0x54000000)) {
		bool always = bits(word, 1, 3) == ARRAY_SIZE(conditions);

		lead_to(insn, always ? INSN_JUMP : INSN_BRANCH, signed_bits(word, 5, 19));
		insn->condition =
			always ? CONDITION_ALWAYS : conditions[bits(word, 1, 3)] ^ (word & 1);
	} else if (matches(word, 0xfe1f0000, 0xd61f0000)) {
		insn->kind = by_register[bits(word, 21, 2)];
		insn->from = insn->kind == INSN_RETURN ? none() : source_at(word, 5, WORD);
	} else {
		system_instruction(insn, word);
	}
	if (insn->kind == INSN_CALL)
		insn->written = REGISTER_BIT(ARM64_LINK);
}

/* Conversions to an integer, fmov, smov and umov. */
static bool vector_gives_integer(uint32_t word)
{
	if (matches(word, 0x5f000000, 0x1e000000) && (!bits(word, 21, 1) || !bits(word, 10, 6)))
		return bits(word, 17, 2) != 1 && bits(word, 16, 3) != 7;
	return matches(word, 0xbfe0ec00, 0x0e002c00);
}

static uint32_t bit_of(const struct operand *operand)
{
	return operand->kind == OPERAND_REGISTER && operand->reg != NO_REGISTER
		       ? REGISTER_BIT(operand->reg)
		       : 0;
}

void arm64_translate(uint32_t word, uint64_t address, struct insn *insn)
{
	*insn = (struct insn){ .address = address,
			       .to = none(),
			       .from = none(),
			       .with = none(),
			       .second = none(),
			       .size = INSN_BYTES,
			       .condition = CONDITION_ALWAYS };
	if (!bits(word, 16, 16))
		insn->kind = INSN_TRAP;
	else if (matches(word, 0x1c000000, 0x10000000))
		with_immediate(insn, word);
	else if (matches(word, 0x1c000000, 0x14000000))
		control(insn, word);
	else if (matches(word, 0x0a000000, 0x08000000))
		load_or_store(insn, word);
	else if (matches(word, 0x0e000000, 0x0a000000))
		with_registers(insn, word);
	else if (!matches(word, 0x0e000000, 0x0e000000) || vector_gives_integer(word))
		insn->to = result_at(word, 0, WORD);
	insn->written |= bit_of(&insn->to);
	if (insn->kind == INSN_MOVE && insn->from.kind == OPERAND_MEMORY)
		insn->written |= bit_of(&insn->second);
	if (insn->base_step)
		insn->written |= REGISTER_BIT(bits(word, 5, 5));
}

static const uint32_t *word_at(struct decoder *decoder, uint64_t address)
{
	if (address % INSN_BYTES)
		return NULL;
	if ((address - decoder->start) / INSN_BYTES >= decoder->count) {
		/* Going backwards, take in what lies before too. */
		uint64_t start = address < decoder->start && address >= sizeof(decoder->words) / 2
					 ? address - sizeof(decoder->words) / 2
					 : address;

		decoder->count = binary_read_some(decoder->bin, decoder->start = start,
						  decoder->words, sizeof(decoder->words)) /
				 INSN_BYTES;
	}
	if ((address - decoder->start) / INSN_BYTES >= decoder->count)
		decoder->count = binary_read_some(decoder->bin, decoder->start = address,
						  decoder->words, sizeof(decoder->words)) /
				 INSN_BYTES;
	return decoder->count ? &decoder->words[(address - decoder->start) / INSN_BYTES] : NULL;
}

uint32_t decoder_word(struct decoder *decoder, uint64_t address)
{
	const uint32_t *word = word_at(decoder, address);

	return word ? *word : 0;
}

const struct insn *decode(struct decoder *decoder, uint64_t address)
{
	const uint32_t *word = word_at(decoder, address);

	if (!word)
		return NULL;
	arm64_translate(*word, address, &decoder->insn);
	return &decoder->insn;
}
