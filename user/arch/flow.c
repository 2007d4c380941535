#include "arch/flow.h"

#include "arch/uprobe.h"
#include "elf/functions.h"

#define MAX_PARTS 64
#define MAX_CODE_BYTES (2 << 20)
#define MAX_CASES 1024

struct reader {
	struct flow *flow;
	struct binary *bin;
	VEC(struct extent) parts;
	VEC(uint64_t) data; /* addresses that the code takes: any may be a table of cases */
	address_list cases;
	uint64_t bytes;
};

static int compare_addresses(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

struct flow_step *flow_at(const struct flow *flow, uint64_t address)
{
	if (!flow->steps.count)
		return NULL;
	return bsearch(&address, flow->steps.items, flow->steps.count, sizeof(struct flow_step),
		       compare_addresses);
}

static void add_part(struct reader *reader, uint64_t address)
{
	struct extent part;

	vec_each(known, &reader->parts)
		if (extent_holds(*known, address))
			return;
	part = function_around(reader->bin, address);
	if (!part.size)
		return;
	vec_push(&reader->parts, part);
	reader->bytes += part.size;
}

/* Position-independent code takes a table's address with lea; other code indexes it outright. */
static void note_data(struct reader *reader, const struct insn *insn)
{
	const struct operand *from = &insn->from;

	if (from->kind == OPERAND_MEMORY && from->reg == NO_REGISTER && from->value > 0 &&
	    (from->scale == sizeof(uint64_t) || (insn->kind == INSN_ADDRESS && !from->scale)))
		vec_push(&reader->data, from->value);
}

/* Jumps are followed only out of the parts that hold entries: that finds their .cold parts, and
 * stops at tail calls. */
static bool decode_parts(struct reader *reader)
{
	struct decoder *decoder = decoder_open(reader->bin);
	size_t own = reader->parts.count;
	bool sound = true;

	for (size_t i = 0; sound && i < reader->parts.count; i++) {
		struct extent part = reader->parts.items[i];

		for (uint64_t at = part.address; sound && extent_holds(part, at);) {
			const struct insn *insn = decode(decoder, at);

			sound = insn && reader->parts.count <= MAX_PARTS &&
				reader->bytes <= MAX_CODE_BYTES;
			if (!sound)
				break;
			vec_push(&reader->flow->steps, (struct flow_step){ .insn = *insn });
			note_data(reader, insn);
			if (insn->kind == INSN_JUMP && !insn->target)
				decode_cases(decoder, insn, &reader->cases);
			if (insn->target && insn->kind != INSN_CALL && i < own)
				add_part(reader, insn->target);
			at = insn_end(insn);
		}
	}
	decoder_close(decoder);
	return sound && reader->flow->steps.count;
}

/* A table's length is not recorded, so it is read for as long as it leads to instructions. Too
 * many joins only keep a probe from moving. */
static void mark_cases(struct reader *reader, uint64_t table, uint64_t end, bool relative)
{
	size_t size = relative ? sizeof(int32_t) : sizeof(uint64_t);

	for (uint64_t at = table; at < end && at - table < MAX_CASES * size; at += size) {
		uint64_t word = 0;
		struct flow_step *step;

		if (binary_read(reader->bin, at, &word, size))
			return;
		step = flow_at(reader->flow, relative ? table + (int32_t)word : word);
		if (!step)
			return;
		step->is_join = step->is_case = true;
	}
}

static void mark_join(struct flow *flow, uint64_t address)
{
	struct flow_step *step = flow_at(flow, address);

	if (step)
		step->is_join = true;
}

static void mark_joins(struct reader *reader, struct extent table)
{
	vec_each(step, &reader->flow->steps)
		if (step->insn.target && step->insn.kind != INSN_CALL)
			mark_join(reader->flow, step->insn.target);
	vec_each(address, &reader->cases) {
		struct flow_step *step = flow_at(reader->flow, *address);

		if (step)
			step->is_join = step->is_case = true;
	}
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
	bool sound;

	*flow = (struct flow){ 0 };
	for (size_t i = 0; i < count; i++)
		add_part(&reader, entries[i]);
	sound = decode_parts(&reader);
	if (sound) {
		qsort(flow->steps.items, flow->steps.count, sizeof(struct flow_step),
		      compare_addresses);
		mark_joins(&reader, table);
	}
	for (size_t i = 0; sound && i < count; i++) {
		sound = flow_at(flow, entries[i]);
		mark_join(flow, entries[i]);
	}
	vec_free(&reader.parts);
	vec_free(&reader.data);
	vec_free(&reader.cases);
	if (!sound)
		flow_free(flow);
	return sound;
}

void flow_free(struct flow *flow)
{
	vec_free(&flow->steps);
}

uint64_t flow_cheapest_probe(const struct flow *flow, const struct binary *bin, uint64_t entry)
{
	const struct flow_step *step = flow_at(flow, entry);
	uint64_t harmless = 0;

	while (step && (step->insn.address == entry || !step->is_join)) {
		enum uprobe_effect effect = uprobe_effect(bin, step->insn.address);

		if (effect == UPROBE_EMULATED)
			return step->insn.address;
		if (effect == UPROBE_STEPPED && !harmless)
			harmless = step->insn.address;
		if (!insn_is_straight(&step->insn))
			break;
		step = flow_at(flow, insn_end(&step->insn));
	}
	return harmless ?: entry;
}
