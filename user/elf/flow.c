#include "elf/flow.h"

#include "elf/emulated.h"
#include "elf/x86.h"

#define MAX_PARTS 64
#define MAX_CODE_BYTES (2 << 20)
#define MAX_CASES 1024

struct reader {
	struct flow *flow;
	struct binary *bin;
	struct functions functions;
	VEC(struct extent) parts;
	VEC(uint64_t) data; /* addresses that the code takes: any may be a table of cases */
	uint64_t bytes;
};

static int compare_addresses(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

struct insn *flow_insn(const struct flow *flow, uint64_t address)
{
	if (!flow->insns.count)
		return NULL;
	return bsearch(&address, flow->insns.items, flow->insns.count, sizeof(struct insn),
		       compare_addresses);
}

static void add_part(struct reader *reader, uint64_t address)
{
	struct extent part;

	vec_each(known, &reader->parts)
		if (extent_holds(*known, address))
			return;
	part = functions_find(&reader->functions, address);
	if (!part.size)
		return;
	vec_push(&reader->parts, part);
	reader->bytes += part.size;
}

static struct insn classify(const cs_insn *decoded)
{
	struct insn insn = { .address = decoded->address, .size = decoded->size };
	const uint8_t *opcode = decoded->detail->x86.opcode;
	uint8_t last = opcode[0] == 0x0f ? opcode[1] : opcode[0];

	switch (decoded->id) {
	case X86_INS_NOP:
		insn.kind = INSN_NOP;
		break;
	case X86_INS_CALL:
		insn.kind = INSN_CALL;
		break;
	case X86_INS_JMP:
		insn.target = x86_branch_target(decoded);
		insn.kind = insn.target ? INSN_JUMP : INSN_END;
		break;
	case X86_INS_RET:
	case X86_INS_UD2:
	case X86_INS_INT3:
	case X86_INS_HLT:
		insn.kind = INSN_END;
		break;
	default:
		insn.target = x86_branch_target(decoded);
		insn.kind = insn.target ? INSN_BRANCH : INSN_PLAIN;
		insn.condition = last & 0xf;
	}
	return insn;
}

/* Position-independent code takes a table's address with lea; other code indexes it outright. */
static void note_data(struct reader *reader, const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	for (int i = 0; i < x86->op_count; i++) {
		const x86_op_mem *memory = &x86->operands[i].mem;

		if (x86->operands[i].type != X86_OP_MEM)
			continue;
		if (decoded->id == X86_INS_LEA && memory->base == X86_REG_RIP)
			vec_push(&reader->data, decoded->address + decoded->size + memory->disp);
		else if (memory->base == X86_REG_INVALID && memory->scale == 8 && memory->disp > 0)
			vec_push(&reader->data, memory->disp);
	}
}

/* Jumps are followed only out of the parts that hold entries: that finds their .cold parts, and
 * stops at tail calls. */
static bool decode_parts(struct reader *reader)
{
	struct x86_decoder *decoder = x86_open(reader->bin);
	size_t own = reader->parts.count;
	bool sound = true;

	for (size_t i = 0; sound && i < reader->parts.count; i++) {
		struct extent part = reader->parts.items[i];

		for (uint64_t at = part.address; sound && extent_holds(part, at);) {
			const cs_insn *decoded = x86_decode(decoder, at);
			struct insn insn;

			sound = decoded && reader->parts.count <= MAX_PARTS &&
				reader->bytes <= MAX_CODE_BYTES;
			if (!sound)
				break;
			insn = classify(decoded);
			vec_push(&reader->flow->insns, insn);
			note_data(reader, decoded);
			if (insn.target && i < own)
				add_part(reader, insn.target);
			at += insn.size;
		}
	}
	x86_close(decoder);
	return sound && reader->flow->insns.count;
}

/* A table's length is not recorded, so it is read for as long as it leads to instructions. Too
 * many joins only keep a probe from moving. */
static void mark_cases(struct reader *reader, uint64_t table, uint64_t end, bool relative)
{
	size_t size = relative ? sizeof(int32_t) : sizeof(uint64_t);

	for (uint64_t at = table; at < end && at - table < MAX_CASES * size; at += size) {
		uint64_t word = 0;
		struct insn *insn;

		if (binary_read(reader->bin, at, &word, size))
			return;
		insn = flow_insn(reader->flow, relative ? table + (int32_t)word : word);
		if (!insn)
			return;
		insn->is_join = insn->is_case = true;
	}
}

static void mark_join(struct flow *flow, uint64_t address)
{
	struct insn *insn = flow_insn(flow, address);

	if (insn)
		insn->is_join = true;
}

static void mark_joins(struct reader *reader, struct extent table)
{
	vec_each(insn, &reader->flow->insns)
		if (insn->target)
			mark_join(reader->flow, insn->target);
	vec_push(&reader->data, table.address);
	vec_push(&reader->data, UINT64_MAX);
	qsort(reader->data.items, reader->data.count, sizeof(uint64_t), compare_addresses);
	for (size_t i = 0; i + 1 < reader->data.count; i++) {
		const uint64_t *bounds = &reader->data.items[i];

		if (extent_holds(table, bounds[0]))
			continue;
		/* A program at a fixed address can still hold position-independent code. */
		mark_cases(reader, bounds[0], bounds[1], true);
		if (!binary_is_position_independent(reader->bin))
			mark_cases(reader, bounds[0], bounds[1], false);
	}
}

bool flow_read(struct flow *flow, struct binary *bin, const uint64_t *entries, size_t count,
	       struct extent table)
{
	struct reader reader = { .flow = flow, .bin = bin };
	bool sound = functions_read(&reader.functions, bin);

	*flow = (struct flow){ 0 };
	for (size_t i = 0; sound && i < count; i++)
		add_part(&reader, entries[i]);
	sound = sound && decode_parts(&reader);
	if (sound) {
		qsort(flow->insns.items, flow->insns.count, sizeof(struct insn), compare_addresses);
		mark_joins(&reader, table);
	}
	for (size_t i = 0; sound && i < count; i++) {
		sound = flow_insn(flow, entries[i]);
		mark_join(flow, entries[i]);
	}
	functions_free(&reader.functions);
	vec_free(&reader.parts);
	vec_free(&reader.data);
	if (!sound)
		flow_free(flow);
	return sound;
}

void flow_free(struct flow *flow)
{
	vec_free(&flow->insns);
}

uint64_t flow_cheapest_probe(const struct flow *flow, const struct binary *bin, uint64_t entry)
{
	const struct insn *insn = flow_insn(flow, entry);

	while (insn && (insn->address == entry || !insn->is_join)) {
		if (x86_is_emulated(bin, insn->address))
			return insn->address;
		if (insn->kind != INSN_PLAIN && insn->kind != INSN_NOP)
			break;
		insn = flow_insn(flow, insn->address + insn->size);
	}
	return entry;
}
