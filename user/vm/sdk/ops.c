#include "vm/sdk/ops.h"

#define MAX_THREADS 65536
#define MAX_COUNTERS (8 * SDK_MAX_CELLS) /* over all threads: a target may lie about its cells */

static bool uses_cells(const struct sdk_ops *ops)
{
	return ops->instance->request->by_function || ops->instance->request->pairs;
}

static bool see(struct sdk_ops *ops, uint32_t thread, size_t index, struct sdk_cell cell)
{
	counter_list *counters;

	if (!cell.count)
		return true;
	if (thread >= MAX_THREADS || index >= SDK_MAX_CELLS)
		return false;
	while (ops->threads.count <= thread)
		vec_push(&ops->threads, (counter_list){ 0 });
	counters = &ops->threads.items[thread];
	for (; counters->count <= index && ops->counters < MAX_COUNTERS; ops->counters++)
		vec_push(counters, (struct op_counter){ 0 });
	if (counters->count <= index)
		return false;
	if (cell.count > counters->items[index].cell.count)
		counters->items[index].cell = cell;
	return true;
}

static void see_counts(struct sdk_ops *ops, uint32_t thread, const struct sdk_counts *counts)
{
	for (uint16_t op = 0; op < SDK_MAX_OPS; op++)
		see(ops, thread, op, (struct sdk_cell){ .op = op, .count = counts->of[op] });
}

bool sdk_ops_read_block(struct sdk_ops *ops, const struct sdk_thread *block)
{
	const struct sdk_head *head = &block->head;
	struct sdk_cell *cells;
	bool read;

	if (!uses_cells(ops)) {
		see_counts(ops, head->index, &block->counts);
		return true;
	}
	if (head->cell_count > SDK_MAX_CELLS)
		return false;
	cells = xcalloc(head->cell_count, sizeof(*cells));
	read = !process_read(ops->instance->proc, head->cells, cells,
			     head->cell_count * sizeof(*cells));
	for (uint32_t i = 0; read && i < head->cell_count; i++)
		read = see(ops, head->index, i, cells[i]);
	free(cells);
	return read;
}

static bool see_page(void *ops, const void *key, const void *value)
{
	const struct cell_page_key *where = key;
	const struct cell_page *page = value;

	for (size_t i = 0; i < SDK_PAGE_CELLS; i++)
		see(ops, where->thread, (size_t)where->page * SDK_PAGE_CELLS + i, page->cells[i]);
	return false;
}

void sdk_ops_read_maps(struct sdk_ops *ops, struct loaded *loaded)
{
	const struct sdk_counts *counts;

	if (uses_cells(ops))
		loaded->each_entry(loaded, "cell_pages", see_page, ops);
	else
		for (uint32_t i = 0; (counts = loaded->element(loaded, "op_counts", i)); i++)
			see_counts(ops, i, counts);
}

static const struct frame *function_of(const struct sdk_ops *ops, uint32_t number, uint64_t count,
				       struct recording *rec)
{
	const struct frame *frame = sdk_function(ops->functions, number);

	if (frame)
		return frame;
	recording_cut(rec, "unresolved_name", count);
	return symbols_frame(rec->symbols,
			     (struct frame){ .name = number ? NULL : OTHER_FUNCTIONS });
}

static void add_place(struct row_key *key, struct sdk_cell cell, struct sdk_cell next,
		      enum grain grain, struct symbols *symbols)
{
	key->function =
		symbols_frame_at(symbols, key->function,
				 next.op == SDK_LINE_CELL ? next.function : 0, key->function->line);
	if (grain == GRAIN_INSTRUCTION)
		key->instruction = 1 + (cell.function >> SDK_FUNCTION_BITS << 16 | cell.previous);
}

/* Another tracer may have the VM count by place. If this one does, any other cell is from before
 * all of its probes were in place. */
static void report_cell(struct sdk_ops *ops, struct sdk_cell cell, struct sdk_cell next,
			uint64_t count, struct recording *rec)
{
	const struct instance *instance = ops->instance;
	const struct request *request = instance->request;
	bool is_place = cell.op & SDK_PLACE_CELL;
	size_t op = cell.op & ~SDK_PLACE_CELL;
	struct row_key key = { .op = instance_op(instance, op, rec->symbols) };

	if (is_place && request->pairs)
		recording_lose(rec, "other_tracer", count);
	if (is_place ? request->pairs : request->grain)
		return;
	if (op < instance->plan->ops.count && !request->pairs)
		key.tier = symbols_text(rec->symbols, instance->plan->ops.items[op].tier);
	if (request->pairs) {
		if (cell.previous == SDK_NONE) /* a thread's first opcode ends no pair */
			return;
		key.next = key.op;
		key.op = instance_op(instance, cell.previous, rec->symbols);
	}
	if (request->by_function) {
		key.function = function_of(
			ops, is_place ? cell.function % (1 << SDK_FUNCTION_BITS) : cell.function,
			count, rec);
		if (request->grain)
			add_place(&key, cell, next, request->grain, rec->symbols);
	}
	rows_add(&rec->rows, &key, (struct row_value){ .count = count });
}

void sdk_ops_report(struct sdk_ops *ops, struct recording *rec)
{
	vec_each(counters, &ops->threads)
		vec_each(counter, counters) {
			uint64_t fresh = counter->cell.count - counter->reported;
			bool is_last = counter + 1 == counters->items + counters->count;

			counter->reported = counter->cell.count;
			if (rec && uses_cells(ops) && counter == counters->items)
				recording_lose(rec, "cell_limit", fresh);
			else if (rec && fresh && counter->cell.op != SDK_LINE_CELL)
				report_cell(ops, counter->cell, counter[!is_last].cell, fresh, rec);
		}
}

void sdk_ops_free(struct sdk_ops *ops)
{
	vec_each(counters, &ops->threads)
		vec_free(counters);
	vec_free(&ops->threads);
}
