#include "model/import.h"

struct known_stack {
	const struct stack *from, *copy;
	UT_hash_handle hh;
};

struct importer {
	struct symbols *symbols;
	struct known_stack *stacks; /* most rows share their outer frames */
};

static const struct frame *copy_frame(struct symbols *symbols, const struct frame *frame)
{
	return frame ? symbols_frame(symbols, *frame) : NULL;
}

static const struct stack *copy_stack(struct importer *importer, const struct stack *stack)
{
	struct known_stack *known;

	if (!stack)
		return NULL;
	HASH_FIND_PTR(importer->stacks, &stack, known);
	if (known)
		return known->copy;
	known = xcalloc(1, sizeof(*known));
	known->from = stack;
	known->copy = symbols_stack(importer->symbols, copy_frame(importer->symbols, stack->frame),
				    copy_stack(importer, stack->caller));
	HASH_ADD_PTR(importer->stacks, from, known);
	return known->copy;
}

static const struct operands *copy_operands(struct symbols *symbols,
					    const struct operands *operands)
{
	struct operands copy = { 0 };

	if (!operands)
		return NULL;
	for (int i = 0; i < MOST_OPERANDS; i++)
		copy.types[i] = symbols_text(symbols, operands->types[i]);
	copy.member = symbols_text(symbols, operands->member);
	return symbols_operands(symbols, copy);
}

static void copy_rows(struct importer *importer, struct rows *into, const struct rows *from)
{
	struct symbols *symbols = importer->symbols;

	rows_each(row, from) {
		struct row_key key = row->key;
		const char **texts[] = { &key.op,     &key.next,   &key.tier,
					 &key.reason, &key.native, &key.thread };

		for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
			*texts[i] = symbols_text(symbols, *texts[i]);
		key.operands = copy_operands(symbols, key.operands);
		key.function = copy_frame(symbols, key.function);
		key.stack = copy_stack(importer, key.stack);
		rows_add(into, &key, row->value);
	}
}

void recording_import(struct recording *copy, struct symbols *symbols, const struct recording *from)
{
	struct importer importer = { .symbols = symbols };
	struct recording head = *from;

	/* Merging takes over causes and warnings by their texts, and the rest by their addresses.
	 */
	head.rows = head.paths = (struct rows){ 0 };
	head.sources.count = head.processes.count = 0;
	recording_init(copy, symbols, from->command);
	recording_merge(copy, &head);
	recording_copy_kind(copy, from);
	copy->target.vm = symbols_text(symbols, from->target.vm);
	copy->target.version = symbols_text(symbols, from->target.version);
	copy->target.cgroup = symbols_text(symbols, from->target.cgroup);
	vec_each(process, &from->processes)
		recording_add_process(
			copy, (struct traced_process){
				      process->pid, symbols_text(symbols, process->vm),
				      symbols_text(symbols, process->version), process->source,
				      symbols_text(symbols, process->service) });
	copy_rows(&importer, &copy->rows, &from->rows);
	copy_rows(&importer, &copy->paths, &from->paths);
	hash_free(importer.stacks, free);
}
