#include "capture/names.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

#define PIECE_HEAD offsetof(struct piece_record, bytes)

struct code {
	struct raw_code raw;
	const struct frame *frame;	 /* NULL until all pieces have come */
	const struct operands *operands; /* if it describes those, and no function */
	uint32_t generation;
	uint32_t broken; /* a bit for each part that could not be read */
	UT_hash_handle hh;
};

static void update_unwinding(struct names *names)
{
	struct instance *instance = names->instance;

	names->refreshed_at = clock_ns();
	if (!instance->request->native)
		return;
	unwind_table_update(&names->unwinding, symbolizer_modules(names->symbolizer),
			    instance->vm.module->mapped ? instance->vm.module->bias : UINT64_MAX);
	instance->status.outdated |= names->unwinding.is_full;
}

int names_open_symbolizer(struct names *names, struct error *err)
{
	const struct instance *instance = names->instance;

	if (!instance->plan->native && !instance->request->native)
		return 0;
	names->symbolizer = symbolizer_open(instance->proc, instance->request->jit_file, err);
	if (!names->symbolizer)
		return -EINVAL;
	update_unwinding(names);
	return 0;
}

void names_refresh(struct names *names)
{
	if (!names->symbolizer)
		return;
	symbolizer_refresh(names->symbolizer);
	update_unwinding(names);
}

static struct code *find_code(struct names *names, uint64_t id)
{
	struct code *code;

	HASH_FIND(hh, names->codes, &id, sizeof(id), code);
	return code;
}

static struct code *touch_code(struct names *names, uint64_t id)
{
	struct code *code = find_code(names, id);

	if (!code) {
		code = xcalloc(1, sizeof(*code));
		code->raw.id = id;
		HASH_ADD(hh, names->codes, raw.id, sizeof(id), code);
		names->code_bytes += sizeof(*code);
	}
	code->generation = names->generation;
	return code;
}

static void drop_part(struct code *code, unsigned part)
{
	free(code->raw.parts[part].bytes);
	code->raw.parts[part].bytes = NULL;
	code->raw.parts[part].size = 0;
}

/* BPF cannot read a page that is not resident, but a read through /proc brings it in. */
static ssize_t read_again(struct names *names, const struct piece_record *piece, char *bytes)
{
	size_t to_page_end = PIECE_BYTES - piece->address % PIECE_BYTES;

	if (piece->size)
		return process_read(names->instance->proc, piece->address, bytes, piece->size)
			       ?: (int)piece->size;
	if (!process_read(names->instance->proc, piece->address, bytes, PIECE_BYTES))
		return (ssize_t)strnlen(bytes, PIECE_BYTES - 1);
	return process_read(names->instance->proc, piece->address, bytes, to_page_end)
		       ?: (int)strnlen(bytes, to_page_end);
}

static void add_piece(struct names *names, const struct piece_record *piece, size_t size)
{
	struct code *code = touch_code(names, piece->id);
	ssize_t length = (ssize_t)(size - PIECE_HEAD);
	const void *bytes = piece->bytes;
	char again[PIECE_BYTES];
	size_t end;

	if (code->frame || piece->part >= CODE_PARTS || piece->size > PIECE_BYTES ||
	    piece->offset > code->raw.parts[piece->part].size)
		return;
	if (piece->address) {
		length = read_again(names, piece, again);
		bytes = again;
	}
	if (length < 0) {
		code->broken |= 1U << piece->part;
		return;
	}
	/* Two threads may send the same code at once; their pieces are equal. */
	end = piece->offset + length;
	if (end > code->raw.parts[piece->part].size || !code->raw.parts[piece->part].bytes) {
		char *grown = xrealloc(code->raw.parts[piece->part].bytes, end + 1, 1);

		memcpy(grown + piece->offset, bytes, length);
		grown[end] = '\0';
		names->code_bytes += end - code->raw.parts[piece->part].size;
		code->raw.parts[piece->part].bytes = grown;
		code->raw.parts[piece->part].size = end;
	}
}

_Static_assert(MAX_OPERANDS == MOST_OPERANDS, "a row holds what BPF sends");

static const struct operands *describe_operands(struct names *names, const struct raw_code *code)
{
	const struct plan *plan = names->instance->plan;
	struct operands operands = {
		.member = symbols_text(names->symbols, code->parts[OPERAND_PART_MEMBER].bytes)
	};
	struct operand_facts facts;

	memcpy(&facts, code->parts[OPERAND_PART_FACTS].bytes, sizeof(facts));
	for (int i = 0; i < facts.count && i < MAX_OPERANDS; i++) {
		const char *name = !facts.kinds[i]		       ? code->parts[i].bytes
				   : facts.kinds[i] < plan->type_count ? plan->types[facts.kinds[i]]
								       : NULL;

		operands.types[i] = symbols_text(names->symbols, name ?: "[unknown]");
	}
	return symbols_operands(names->symbols, operands);
}

static void commit_code(struct names *names, uint64_t id)
{
	struct code *code = touch_code(names, id);

	if (code->frame || (names->last_number && names->functions.count > names->last_number))
		return;
	for (unsigned part = 0; part < CODE_PARTS; part++)
		if (code->broken & 1U << part)
			drop_part(code, part);
	code->broken = 0;
	if (code->raw.parts[OPERAND_PART_FACTS].size == sizeof(struct operand_facts))
		code->operands = describe_operands(names, &code->raw);
	else
		code->frame = instance_describe(names->instance, &code->raw, names->symbols);
	for (unsigned part = 0; !instance_decodes_lines(names->instance) && part < CODE_PARTS;
	     part++)
		drop_part(code, part);
}

static void set_function(struct names *names, uint32_t number, const struct frame *frame)
{
	while (names->functions.count <= number)
		vec_push(&names->functions, NULL);
	names->functions.items[number] = frame;
}

void names_record(struct names *names, const void *record, size_t size)
{
	const struct code_record *code = record;
	const struct code *known;

	if (code->kind == RECORD_PIECE)
		add_piece(names, record, size);
	else if (code->kind == RECORD_CODE)
		commit_code(names, code->id);
	else if (code->number <= SHADOW_FUNCTION && (known = find_code(names, code->id)))
		set_function(names, code->number, known->frame);
}

static const struct frame *unknown(struct names *names)
{
	names->unresolved++;
	return symbols_frame(names->symbols, (struct frame){ 0 });
}

const struct frame *names_function(struct names *names, uint32_t number)
{
	const struct batches *batches = instance_batches(names->instance);
	const struct frame *frame = NULL;

	if (!number)
		return symbols_frame(names->symbols, (struct frame){ .name = OTHER_FUNCTIONS });
	if (batches)
		frame = batches->function(names->instance, number);
	else if (number < names->functions.count)
		frame = names->functions.items[number];
	return frame ?: unknown(names);
}

size_t names_function_limit(const struct names *names)
{
	const struct batches *batches = instance_batches(names->instance);

	return batches ? batches->function_count(names->instance) + 1 : names->functions.count;
}

const struct frame *names_code(struct names *names, uint64_t id)
{
	const struct code *code;

	if (instance_batches(names->instance)) /* its ids are dense already */
		return names_function(names, id & SHADOW_FUNCTION);
	code = find_code(names, id);
	return code && code->frame ? code->frame : unknown(names);
}

const struct frame *names_machine_frame(struct names *names, uint64_t address, uint64_t time_ns,
					bool *from_jit)
{
	struct native_symbol found;

	if (!names->symbolizer || !symbolizer_lookup(names->symbolizer, address, time_ns, &found))
		return NULL;
	*from_jit = found.jit;
	return symbols_frame(names->symbols, (struct frame){ found.function, found.file, found.line,
							     .native = true });
}

const struct frame *names_frame(struct names *names, struct raw_frame raw, uint64_t time_ns)
{
	const struct code *code;
	struct frame frame;
	bool from_jit;

	if (raw.offset == FRAME_NATIVE && !(raw.code & CODE_ID_BIT))
		return names_machine_frame(names, raw.code, time_ns, &from_jit) ?: unknown(names);
	if (raw.offset == FRAME_OWN_WORK && !(raw.code & CODE_ID_BIT))
		return symbols_frame(
			names->symbols,
			(struct frame){ .name = raw.code == WORK_GC ? GC_FRAME : JIT_FRAME });
	frame = *names_code(names, raw.code);
	frame.first_line = frame.line;
	code = find_code(names, raw.code);
	if (!instance_decodes_lines(names->instance))
		frame.line = raw.offset;
	else if (code && code->frame)
		frame.line = instance_line(names->instance, &code->raw, raw.offset);
	return symbols_frame(names->symbols, frame);
}

const char *names_op(struct names *names, uint64_t label)
{
	if (label & CODE_ID_BIT)
		return names_code(names, label)->name;
	return label ? instance_op(names->instance, label - 1, names->symbols) : NULL;
}

const char *names_tier(struct names *names, uint64_t label)
{
	const struct plan *plan = names->instance->plan;

	return symbols_text(names->symbols,
			    label - 1 < plan->ops.count ? plan->ops.items[label - 1].tier : NULL);
}

const char *names_reason(struct names *names, uint64_t label)
{
	if (label & CODE_ID_BIT)
		return names_code(names, label)->name;
	return label ? instance_reason(names->instance, label - 1, names->symbols) : NULL;
}

const struct operands *names_operands(struct names *names, uint64_t id)
{
	const struct code *code = id ? find_code(names, id) : NULL;

	names->unresolved += id && !(code && code->operands);
	return code ? code->operands : NULL;
}

const char *names_native(struct names *names, uint64_t address, uint64_t time_ns)
{
	struct native_symbol native;

	if (!address || !names->symbolizer ||
	    !symbolizer_lookup(names->symbolizer, address, time_ns, &native))
		return NULL;
	return symbols_text(names->symbols, native.name);
}

static void free_code(struct code *code)
{
	for (unsigned part = 0; part < CODE_PARTS; part++)
		free(code->raw.parts[part].bytes);
	free(code);
}

void names_prune(struct names *names)
{
	hash_filter(names->codes, raw.id, code, code->generation == names->generation, free_code);
	names->code_bytes = 0;
}

void names_free(struct names *names)
{
	hash_free(names->codes, free_code);
	vec_free(&names->functions);
	unwind_table_free(&names->unwinding);
	symbolizer_close(names->symbolizer);
}
