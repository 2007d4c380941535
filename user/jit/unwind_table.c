#include "jit/unwind_table.h"

#include <string.h>

struct update {
	struct unwind_table *table;
	struct unwind_region *regions;
	size_t count;
	uint64_t vm_bias;
	const struct binary *vm;
};

static void append_in_place(struct unwind_table *table, struct binary *bin)
{
	unwind_row_list rows = { 0 };

	unwind_rows_of(bin, &rows);
	if (rows.count > table->rows.capacity - table->rows.count) {
		table->is_full = true;
	} else if (rows.count) {
		memcpy(table->rows.items + table->rows.count, rows.items,
		       rows.count * sizeof(*rows.items));
		table->rows.count += rows.count;
	}
	vec_free(&rows);
}

static struct unwound_file rows_of(struct unwind_table *table, struct binary *bin)
{
	struct unwound_file file = { bin, .first_row = table->rows.count };

	vec_each(known, &table->files)
		if (known->binary == bin)
			return *known;
	if (table->published)
		append_in_place(table, bin);
	else
		unwind_rows_of(bin, &table->rows);
	file.rows = table->rows.count - file.first_row;
	vec_push(&table->files, file);
	return file;
}

/* A VM may map a part of its code a second time, with another bias. */
static void find_vm(const struct mapped_code *code, void *context)
{
	struct update *update = context;

	if (code->bias == update->vm_bias)
		update->vm = code->binary;
}

static void add_region(const struct mapped_code *code, void *context)
{
	struct update *update = context;
	struct unwound_file file = rows_of(update->table, code->binary);

	if (update->count < MAX_REGIONS)
		update->regions[update->count++] =
			(struct unwind_region){ code->start, code->end,
						code->bias,  file.first_row,
						file.rows,   code->binary == update->vm };
}

static int by_start(const void *left, const void *right)
{
	const struct unwind_region *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void unwind_table_update(struct unwind_table *table, const struct modules *modules,
			 uint64_t vm_bias)
{
	struct update update = { table, .vm_bias = vm_bias };

	if (table->regions && table->changes == modules_changes(modules) + vm_bias)
		return;
	table->changes = modules_changes(modules) + vm_bias;
	if (!table->regions)
		table->regions = xcalloc(2UL * MAX_REGIONS, sizeof(*table->regions));
	table->first_region = MAX_REGIONS - table->first_region;
	update.regions = table->regions + table->first_region;
	modules_each_mapped(modules, find_vm, &update);
	modules_each_mapped(modules, add_region, &update);
	qsort(update.regions, update.count, sizeof(*update.regions), by_start);
	while (update.count < MAX_REGIONS)
		update.regions[update.count++] = (struct unwind_region){ .start = UINT64_MAX };
	if (table->published)
		__atomic_store_n(table->published, table->first_region, __ATOMIC_RELEASE);
}

void unwind_table_move(struct unwind_table *table, struct unwind_row *rows, size_t room,
		       struct unwind_region *regions, uint32_t *first_region)
{
	if (table->rows.count)
		memcpy(rows, table->rows.items, table->rows.count * sizeof(*rows));
	memcpy(regions, table->regions, 2UL * MAX_REGIONS * sizeof(*regions));
	free(table->rows.items);
	free(table->regions);
	table->rows.items = rows;
	table->rows.capacity = room;
	table->regions = regions;
	table->published = first_region;
	*first_region = table->first_region;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table->published) {
		vec_free(&table->rows);
		free(table->regions);
	}
	vec_free(&table->files);
}
