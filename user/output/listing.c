#include "output/listing.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/text.h"
#include "model/sources.h"
#include "output/functions.h"
#include "output/words.h"

#define CONTEXT_LINES 3
#define MAX_LINE_BYTES 400
#define MAX_INSTRUCTIONS 32 /* under one line */
#define TAB_COLUMNS 8
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef VEC(const struct row *) row_list;

/* A place in a source's text. */
struct reader {
	const char *at; /* NULL past the end, or with no source */
	uint32_t line;
};

bool has_lines(const struct recording *rec)
{
	return rec->command == COMMAND_STACKS || rec->command == COMMAND_EXITS || rec->grain;
}

static bool seek_line(struct reader *reader, uint32_t line)
{
	for (; reader->at && reader->line < line; reader->line++) {
		const char *end = strpbrk(reader->at, "\r\n");

		reader->at = end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
	}
	return reader->at && *reader->at;
}

/* With its tabs as spaces; to be freed. */
static char *take_line(const char *at)
{
	size_t length = strcspn(at, "\r\n");
	struct buffer text = { 0 };
	char *valid, *printable;

	for (size_t i = 0; i < MIN(length, MAX_LINE_BYTES); i++)
		if (at[i] == '\t')
			buffer_bytes(&text, "        ", TAB_COLUMNS - text.count % TAB_COLUMNS);
		else
			buffer_bytes(&text, at + i, 1);
	buffer_text(&text, length > MAX_LINE_BYTES ? "..." : "");
	valid = text_from_bytes(text.items, text.count);
	printable = text_printable(valid);
	free(valid);
	vec_free(&text);
	return printable;
}

static void add_line(struct listing *listing, struct reader *reader, uint32_t line, uint64_t count)
{
	char *text = !line		       ? xstrdup("[no known line]")
		     : seek_line(reader, line) ? take_line(reader->at)
					       : xstrdup("");

	vec_push(&listing->rows, (struct listing_row){ LISTING_LINE, line, count, text });
}

/* The lines from `first` to `last` that the source has. */
static void add_context(struct listing *listing, struct reader *reader, uint64_t first,
			uint64_t last)
{
	for (uint64_t line = first; line <= last && seek_line(reader, line); line++)
		add_line(listing, reader, line, 0);
}

/* Leads from the line after `shown` to the one before `line`. */
static void add_between(struct listing *listing, struct reader *reader, uint32_t shown,
			uint32_t line)
{
	if (line - shown <= 2 * CONTEXT_LINES + 2) {
		add_context(listing, reader, shown + 1ULL, line - 1);
		return;
	}
	add_context(listing, reader, shown + 1ULL, (uint64_t)shown + CONTEXT_LINES);
	if (reader->at)
		vec_push(&listing->rows,
			 (struct listing_row){ LISTING_GAP, .text = xstrdup("...") });
	add_context(listing, reader, line - CONTEXT_LINES, line - 1);
}

static void add_instruction(struct listing *listing, const struct row *row)
{
	const struct row_key *key = &row->key;
	char *name = say_exit(key), *operands = key->operands ? say_operands(key->operands) : NULL;
	char offset[24] = "", *text;

	if (key->instruction)
		snprintf(offset, sizeof(offset), "%4" PRIu64 " ", key->instruction - 1);
	text = xasprintf("%s%s%s%s%s", offset, name, operands ? " " : "", operands ?: "",
			 key->tier && !strcmp(key->tier, "generic") ? " (generic)" : "");
	vec_push(&listing->rows, (struct listing_row){ LISTING_INSTRUCTION, key->function->line,
						       row->value.count, text_printable(text) });
	free(text);
	free(operands);
	free(name);
}

/* Adds the line of rows[first] with its instructions, and returns the first row of the next. */
static size_t add_hot_line(struct listing *listing, struct reader *reader, const row_list *rows,
			   size_t first)
{
	uint32_t line = rows->items[first]->key.function->line;
	uint64_t count = 0;
	size_t end = first;

	for (; end < rows->count && rows->items[end]->key.function->line == line; end++)
		count = add_saturating(count, rows->items[end]->value.count);
	add_line(listing, reader, line, count);
	for (size_t i = first; i < end && i - first < MAX_INSTRUCTIONS; i++)
		if (rows->items[i]->key.op || rows->items[i]->key.reason)
			add_instruction(listing, rows->items[i]);
	if (end - first > MAX_INSTRUCTIONS)
		vec_push(&listing->rows,
			 (struct listing_row){ LISTING_INSTRUCTION, line,
					       .text = xasprintf("and %zu more",
								 end - first - MAX_INSTRUCTIONS) });
	return end;
}

static int by_place(const void *left, const void *right)
{
	const struct row *a = *(const struct row *const *)left,
			 *b = *(const struct row *const *)right;

	if (a->key.function->line != b->key.function->line)
		return a->key.function->line < b->key.function->line ? -1 : 1;
	if (a->key.instruction != b->key.instruction)
		return a->key.instruction < b->key.instruction ? -1 : 1;
	return rows_by_count(left, right, NULL);
}

static const char *caveat_of(const struct source_file *source)
{
	if (!source || !source->text)
		return "its source was not found; --source-dir says where it is";
	if (source->has_changed)
		return "this file has changed since the recording, so its lines may not match";
	return source->is_newer ? "this file has changed since the process started, so its lines "
				  "may not match"
				: NULL;
}

static void fill(struct listing *listing, const struct recording *rec, row_list *rows)
{
	const struct source_file *source = recording_source(rec, listing->function->file);
	struct reader reader = { source ? source->text : NULL, 1 };
	uint32_t start = listing->function->line, shown = 0;

	listing->caveat = caveat_of(source);
	if (reader.at && !strncmp(reader.at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		reader.at += strlen(BYTE_ORDER_MARK);
	qsort(rows->items, rows->count, sizeof(*rows->items), by_place);
	for (size_t i = 0; i < rows->count;) {
		uint32_t line = rows->items[i]->key.function->line;

		if (!shown && line && start && start < line)
			add_context(listing, &reader, shown = start, start);
		if (shown)
			add_between(listing, &reader, shown, line);
		else if (line > 1 && !start)
			add_context(listing, &reader,
				    line > CONTEXT_LINES ? line - CONTEXT_LINES : 1, line - 1);
		i = add_hot_line(listing, &reader, rows, i);
		shown = line;
	}
	if (shown)
		add_context(listing, &reader, shown + 1ULL, shown + 1ULL);
}

static const struct frame *listed_line(const struct row *row, const char *wanted)
{
	const struct frame *frame = row_line(&row->key);

	if (!frame || !frame->file || (frame->native && !frame->line))
		return NULL;
	return wanted && !strstr(frame->name, wanted) ? NULL : frame;
}

static void sum_functions(const struct recording *rec, const char *wanted, struct rows *functions)
{
	rows_each(row, &rec->rows) {
		const struct frame *frame = listed_line(row, wanted);

		if (frame)
			rows_add(functions,
				 &(struct row_key){ .function = function_of(rec, frame) },
				 row->value);
	}
}

/* In the functions whose numbers are below `count`. */
static void sum_places(const struct recording *rec, struct numbering *functions, size_t count,
		       struct rows *places)
{
	rows_each(row, &rec->rows) {
		const struct frame *frame = listed_line(row, NULL);
		const struct row_key *key = &row->key;

		if (frame && number_of(functions, function_of(rec, frame)) < count)
			rows_add(places,
				 &(struct row_key){ key->op, .tier = key->tier,
						    .reason = key->reason,
						    .operands = key->operands, .function = frame,
						    .instruction = key->instruction },
				 row->value);
	}
}

struct listings listings_make(const struct recording *rec, const char *wanted, size_t limit)
{
	struct rows places = { 0 }, functions = { 0 };
	struct listings listings = { 0 };
	const struct row **hottest;
	struct numbering numbers = { 0 };
	row_list *lists;
	size_t count;

	if (has_lines(rec))
		sum_functions(rec, wanted, &functions);
	hottest = rows_first(&functions, limit, rows_by_count, NULL);
	count = MIN(limit, rows_count(&functions));
	lists = xcalloc(count, sizeof(*lists));
	listings.omitted = rows_count(&functions) - count;
	for (size_t i = 0; i < count; i++)
		number_of(&numbers, hottest[i]->key.function);
	sum_places(rec, &numbers, count, &places);
	rows_each(row, &places) {
		size_t number = number_of(&numbers, function_of(rec, row->key.function));

		vec_push(&lists[number], row);
	}
	for (size_t i = 0; i < count; i++) {
		struct listing listing = { hottest[i]->key.function,
					   .count = hottest[i]->value.count };

		if (lists[i].count)
			fill(&listing, rec, &lists[i]);
		vec_push(&listings.all, listing);
		vec_free(&lists[i]);
	}
	free(lists);
	free(hottest);
	numbering_free(&numbers);
	rows_free(&places);
	rows_free(&functions);
	return listings;
}

void listings_free(struct listings *listings)
{
	vec_each(listing, &listings->all) {
		vec_each(row, &listing->rows)
			free(row->text);
		vec_free(&listing->rows);
	}
	vec_free(&listings->all);
}

char *say_listing_row(const struct listing_row *row, uint64_t total)
{
	bool is_instruction = row->kind == LISTING_INSTRUCTION;
	char number[16] = "";

	if (row->kind == LISTING_LINE && row->line)
		snprintf(number, sizeof(number), "%u", row->line);
	return xasprintf("%7s %*s %6s %s %s",
			 row->count ? say_share(share_of(row->count, total)).text : "",
			 (int)strlen(say_count(total).text) + 1,
			 row->count ? say_count(row->count).text : "", number,
			 is_instruction ? "      >" : "|", row->text);
}

char *say_listing(const struct listing *listing, const struct recording *rec, uint64_t total)
{
	char *frame = say_frame(listing->function);
	char *text =
		xasprintf("%s: %s %s, %s", frame, say_count(listing->count).text,
			  unit_names[rec->unit], say_share(share_of(listing->count, total)).text);

	free(frame);
	return text;
}
