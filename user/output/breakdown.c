#include "output/breakdown.h"

#include <inttypes.h>
#include <string.h>

#include "model/sources.h"
#include "output/hottest.h"
#include "output/operands.h"
#include "output/profile.h"
#include "output/rates.h"
#include "output/words.h"

static const struct breakdown {
	enum command command;
	unsigned needs; /* shown only if the rows have all of these parts */
	unsigned parts; /* less those that the rows do not have */
	const char *title;
} breakdowns[] = {
	{ COMMAND_OPS, PART_NEXT, PART_OP | PART_NEXT, "By pair of opcodes" },
	{ COMMAND_OPS, PART_INSTRUCTION, PART_OP | PART_INSTRUCTION | PART_FUNCTION,
	  "By instruction" },
	{ COMMAND_OPS, PART_LINE, PART_FUNCTION, "By source line" },
	{ COMMAND_OPS, PART_LINE | PART_GENERIC,
	  PART_GENERIC | PART_OP | PART_INSTRUCTION | PART_FUNCTION,
	  "Running in their generic form, though they have specialized ones" },
	{ COMMAND_OPS, PART_OWNER, PART_OP | PART_OWNER, "By opcode and function" },
	{ COMMAND_OPS, PART_OWNER, PART_OWNER, "By function" },
	{ COMMAND_OPS, 0, PART_OP, "By opcode" },
	{ COMMAND_CALLS, 0, PART_FUNCTION, "By function, most self time first" },
	{ COMMAND_EXITS, PART_REASON, PART_REASON, "By reason" },
	{ COMMAND_EXITS, PART_OP, PART_OP, "By opcode" },
	{ COMMAND_EXITS, 0, PART_REASON | PART_OP | PART_LINE,
	  "By source line: what to fix first" },
	{ COMMAND_EXITS, PART_NATIVE, PART_NATIVE, "By the compiled code that was left" },
	{ COMMAND_STACKS, 0, PART_LEAF, "By function" },
	{ COMMAND_STACKS, 0, PART_STATE | PART_LINE, "By source line" },
	{ COMMAND_STACKS, PART_STATE, PART_STATE, "By state" },
	{ COMMAND_STACKS, PART_THREAD, PART_THREAD | PART_STATE, "By thread" },
};

/* What the tables of one report share. */
struct layout {
	const struct recording *rec;
	size_t limit;
	bool rates, resumptions;
};

static bool is_generic(const struct row_key *key)
{
	return key->tier && !strcmp(key->tier, "generic");
}

unsigned parts_in_use(const struct recording *rec)
{
	unsigned parts = rec->command != COMMAND_OPS || rec->grain ? PART_LINE | PART_LEAF : 0;

	rows_each(row, &rec->rows) {
		const struct row_key *key = &row->key;

		parts |= (key->reason ? PART_REASON : 0) | (key->op ? PART_OP : 0) |
			 (key->next ? PART_NEXT : 0) |
			 (key->function ? PART_FUNCTION | PART_OWNER : 0) |
			 (key->instruction ? PART_INSTRUCTION : 0) |
			 (key->operands ? PART_OPERANDS : 0) |
			 (is_generic(key) ? PART_GENERIC : 0) | (key->native ? PART_NATIVE : 0) |
			 (key->pid ? PART_PID : 0) | (key->tier ? PART_TIER : 0) |
			 (key->stack ? PART_STACK : 0) | (key->activity ? PART_STATE : 0) |
			 (key->tid ? PART_THREAD : 0);
	}
	return parts;
}

static struct row_key keep_parts(const struct recording *rec, const struct row_key *key,
				 unsigned parts)
{
	struct row_key kept = {
		.reason = parts & PART_REASON ? key->reason : NULL,
		.op = parts & PART_OP ? key->op : NULL,
		.next = parts & PART_NEXT ? key->next : NULL,
		.function = parts & PART_FUNCTION ? key->function : NULL,
		.instruction = parts & PART_INSTRUCTION ? key->instruction : 0,
		.operands = parts & PART_OPERANDS ? key->operands : NULL,
		.native = parts & PART_NATIVE ? key->native : NULL,
		.pid = parts & PART_PID ? key->pid : 0,
		.tier = parts & PART_TIER ? key->tier : NULL,
		.stack = parts & PART_STACK ? key->stack : NULL,
		.activity = parts & PART_STATE ? key->activity : ACTIVITY_UNKNOWN,
		.tid = parts & PART_THREAD ? key->tid : 0,
		.thread = parts & PART_THREAD ? key->thread : NULL,
		.truncated = parts & PART_STACK ? key->truncated : 0,
	};

	if (key->stack && parts & PART_LINE)
		kept.function = row_line(key);
	if (key->function && parts & PART_OWNER)
		kept.function = function_of(rec, key->function);
	if (key->stack && parts & PART_LEAF)
		kept.function = function_of(rec, key->stack->frame);
	return kept;
}

void breakdown_sum(struct rows *sums, const struct recording *rec, unsigned parts)
{
	rows_each(row, &rec->rows) {
		struct row_key key = keep_parts(rec, &row->key, parts);

		if (!(parts & PART_GENERIC) || is_generic(&row->key))
			rows_add(sums, &key, row->value);
	}
}

/* Takes `text`. */
static void add_words(struct table *table, const char *heading, char *text)
{
	table_add(table, CELL_NAME, heading, text, 0);
	free(text);
}

void breakdown_add_names(struct table *table, const struct row_key *key, unsigned parts)
{
	if (parts & PART_PID) {
		char pid[16];

		snprintf(pid, sizeof(pid), "%d", key->pid);
		table_add(table, CELL_NUMBER, "PID", key->pid ? pid : "-", key->pid);
	}
	if (parts & PART_THREAD)
		add_words(table, "thread", say_thread(key));
	if (parts & PART_STATE)
		add_words(table, "state", say_activity(key->activity));
	if (parts & PART_REASON)
		table_add(table, CELL_NAME, "reason", key->reason ?: "[unknown]", 0);
	if (parts & PART_INSTRUCTION) {
		char offset[24];

		snprintf(offset, sizeof(offset), "%" PRIu64, key->instruction - 1);
		table_add(table, CELL_NUMBER, "offset", key->instruction ? offset : "-",
			  key->instruction);
	}
	if (parts & PART_OP)
		table_add(table, CELL_NAME, "opcode", key->op ?: "[unknown]", 0);
	if (parts & PART_NEXT)
		table_add(table, CELL_NAME, "next", key->next ?: "[unknown]", 0);
	if (parts & PART_NATIVE)
		table_add(table, CELL_NAME, "code", key->native ?: "[unknown]", 0);
	if (parts & (PART_FUNCTION | PART_OWNER | PART_LINE | PART_LEAF))
		table_add_frame(table, key->function);
}

static void add_share(struct table *table, const char *heading, double part, double whole)
{
	table_add(table, CELL_NUMBER, heading, say_share(share_of(part, whole)).text,
		  share_of(part, whole));
}

static void add_count(struct table *table, const struct layout *layout, struct row_value value)
{
	const struct recording *rec = layout->rec;

	table_add(table, CELL_NUMBER, unit_names[rec->unit], say_count(value.count).text,
		  value.count);
	if (layout->rates) {
		double rate = share_of(value.count, rec->covered_seconds);

		table_add(table, CELL_NUMBER,
			  is_governed(rec) ? "per second, at least" : "per second",
			  say_count(rate < 1e19 ? (uint64_t)(rate + 0.5) : UINT64_MAX).text, rate);
	}
	if (layout->resumptions)
		table_add(table, CELL_NUMBER, "resumed", say_count(value.resumptions).text,
			  value.resumptions);
	if (rec->command == COMMAND_CALLS) {
		table_add(table, CELL_NUMBER, "total", say_duration(value.total_ns).text,
			  value.total_ns);
		table_add(table, CELL_NUMBER, "self", say_duration(value.self_ns).text,
			  value.self_ns);
	}
}

static int by_self_time(const void *left, const void *right, void *context)
{
	uint64_t a = (*(const struct row *const *)left)->value.self_ns;
	uint64_t b = (*(const struct row *const *)right)->value.self_ns;

	return (a < b) - (a > b) ?: rows_by_count(left, right, context);
}

static int by_count_then_callees(const void *left, const void *right, void *context)
{
	const struct row_value *a = &(*(const struct row *const *)left)->value;
	const struct row_value *b = &(*(const struct row *const *)right)->value;

	if (a->count == b->count && a->total_ns != b->total_ns)
		return a->total_ns < b->total_ns ? 1 : -1;
	return rows_by_count(left, right, context);
}

/* With PART_TIER, each sum is split by tier in columns of its own. */
static struct table make_table(const struct layout *layout, const char *title, unsigned parts)
{
	const struct recording *rec = layout->rec;
	struct row all = { .value = rows_total(&rec->rows) };
	struct table table = { .title = title };
	struct rows sums = { 0 }, details = { 0 };
	const struct row **sorted;
	size_t count = 0;

	if (parts & PART_LEAF)
		count = hottest_functions(&sums, rec, layout->limit);
	else if (parts == PART_LINE)
		count = hottest_lines(&sums, rec, layout->limit);
	else
		breakdown_sum(&sums, rec, parts & ~PART_TIER);
	if (parts & PART_TIER)
		breakdown_sum(&details, rec, parts);
	sorted = rows_first(&sums, layout->limit,
			    rec->command == COMMAND_CALLS ? by_self_time
			    : parts & PART_LEAF		  ? by_count_then_callees
							  : rows_by_count,
			    NULL);
	count = count ?: rows_count(&sums);
	table.omitted = count > layout->limit ? count - layout->limit : 0;
	for (size_t i = 0; i < count - table.omitted; i++) {
		const struct row *row = sorted[i];
		uint64_t weight = profile_weight(rec, row);
		struct row_key key = row->key;

		add_count(&table, layout, row->value);
		add_share(&table, "share", weight, profile_weight(rec, &all));
		if (parts & PART_LEAF)
			add_share(&table, "with callees", row->value.total_ns, all.value.count);
		for (int tier = 0; parts & PART_TIER && tier < 2; tier++) {
			key.tier = symbols_text(rec->symbols, tier ? "generic" : "specialized");
			add_share(&table, key.tier, rows_count_of(&details, &key), weight);
		}
		table_add(&table, CELL_BAR, "", "",
			  share_of(weight, profile_weight(rec, sorted[0])));
		breakdown_add_names(&table, &row->key, parts);
		if (parts == PART_PID && recording_is_mixed(rec))
			table_add(&table, CELL_NAME, "VM",
				  (recording_process(rec, key.pid) ?: &(struct traced_process){ 0 })
						  ->vm
					  ?: "[unknown]",
				  0);
		table_end_row(&table);
	}
	free(sorted);
	rows_free(&sums);
	rows_free(&details);
	return table;
}

static int largest_first(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return (a->count < b->count) - (a->count > b->count) ?: strcmp(a->name, b->name);
}

static struct table jit_reasons_table(const struct recording *rec)
{
	struct table table = { .title = "By reason, as the JIT counted them over the whole time" };
	size_t count = rec->jit_reasons.count;
	struct cause *sorted = xmemdup(rec->jit_reasons.items, count * sizeof(*sorted));

	qsort(sorted, count, sizeof(*sorted), largest_first);
	for (const struct cause *reason = sorted; reason < sorted + count; reason++) {
		table_add(&table, CELL_NUMBER, "exits", say_count(reason->count).text,
			  reason->count);
		add_share(&table, "share", reason->count, causes_total(&rec->jit_reasons));
		table_add(&table, CELL_NAME, "reason", reason->name, 0);
		table_end_row(&table);
	}
	free(sorted);
	return table;
}

table_list breakdown_tables(const struct recording *rec, size_t limit, size_t minor_limit,
			    bool rates)
{
	struct layout layout = { rec, limit, rates, rows_total(&rec->rows).resumptions };
	unsigned used = parts_in_use(rec);
	table_list tables = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(breakdowns); i++) {
		const struct breakdown *by = &breakdowns[i];

		if (by->command != rec->command || by->needs & ~used)
			continue;
		vec_push(&tables, make_table(&layout, by->title, by->parts & used));
		layout.limit = minor_limit;
	}
	if (used & PART_OPERANDS)
		vec_push(&tables, operands_table(rec, minor_limit));
	if (rec->jit_reasons.count)
		vec_push(&tables, jit_reasons_table(rec));
	if (used & PART_TIER)
		vec_push(&tables,
			 make_table(&layout,
				    "Specialized and generic; the other opcodes have one form",
				    PART_TIER | (used & PART_OWNER)));
	if (used & PART_PID)
		vec_push(&tables, make_table(&layout, "By process", PART_PID));
	return tables;
}
