#include "output/functions.h"

#include "output/words.h"

/* What is added to a shared name, in this order, until it is shared no more. */
enum detail {
	DETAIL_NAME,
	DETAIL_FILE,
	DETAIL_LINE,
	DETAIL_NUMBER, /* for names that differ only in what the format cannot write */
};

/* The definitions that one name, file and variant have in each of two recordings. */
struct namesakes {
	const struct frame *name;
	VEC(uint32_t) lines[2];
	UT_hash_handle hh;
};

/* Only `calls` and `ops` have frames that stand at the definition. */
static bool is_at_definition(const struct recording *rec, const struct frame *frame)
{
	return !frame->first_line && !rec->grain &&
	       (rec->command == COMMAND_CALLS || rec->command == COMMAND_OPS);
}

static uint32_t definition_line(const struct recording *rec, const struct frame *frame)
{
	return is_at_definition(rec, frame) ? frame->line : frame->first_line;
}

const struct frame *function_of(const struct recording *rec, const struct frame *frame)
{
	return is_at_definition(rec, frame) ? symbols_frame_at(rec->symbols, frame, frame->line, 0)
					    : symbols_function(rec->symbols, frame);
}

static const char *name_with(struct symbols *symbols, struct frame function, enum detail detail,
			     size_t number, char *(*spell)(const char *text))
{
	char *text, *spelled;
	const char *name;

	function.line = detail >= DETAIL_LINE ? function.line : 0;
	text = detail == DETAIL_NAME ? say_name(&function) : say_frame(&function);
	spelled = spell(text);
	free(text);
	text = xasprintf(detail == DETAIL_NUMBER && number ? "%s #%zu" : "%s", spelled, number + 1);
	name = symbols_text(symbols, text);
	free(text);
	free(spelled);
	return name;
}

struct bearers {
	const char *name;
	size_t count, renamed;
};

static struct bearers *bearers_of(struct interner *table, const char *name)
{
	return intern_entry(table, &name, sizeof(name), sizeof(struct bearers));
}

/* Most names are their functions' own, as they are. */
static const char *bare_name(struct symbols *symbols, const struct frame *function,
			     char *(*spell)(const char *text))
{
	char *spelled = spell(function->name);
	bool is_own = !function->variant && !strcmp(spelled, function->name);

	free(spelled);
	return is_own ? function->name : name_with(symbols, *function, DETAIL_NAME, 0, spell);
}

const char **functions_name(const struct numbering *functions, struct symbols *symbols,
			    char *(*spell)(const char *text))
{
	const struct frame *const *frames = (const void *)functions->pointers.items;
	size_t count = functions->pointers.count, distinct = 0;
	const char **names = xcalloc(count, sizeof(*names));

	for (size_t i = 0; i < count; i++)
		names[i] = bare_name(symbols, frames[i], spell);
	for (enum detail detail = DETAIL_FILE; detail <= DETAIL_NUMBER && distinct < count;
	     detail++) {
		struct interner table = { 0 };

		for (size_t i = 0; i < count; i++)
			bearers_of(&table, names[i])->count++;
		distinct = table.count;
		for (size_t i = 0; i < count && distinct < count; i++) {
			struct bearers *bearers = bearers_of(&table, names[i]);

			if (bearers->count > 1)
				names[i] = name_with(symbols, *frames[i], detail,
						     bearers->renamed++, spell);
		}
		interner_free(&table);
	}
	return names;
}

static struct namesakes *namesakes_of(struct namesakes **table, const struct recording *rec,
				      const struct frame *frame)
{
	const struct frame *name = symbols_frame_at(rec->symbols, frame, 0, 0);
	struct namesakes *found;

	HASH_FIND_PTR(*table, &name, found);
	if (!found) {
		found = xcalloc(1, sizeof(*found));
		found->name = name;
		HASH_ADD_PTR(*table, name, found);
	}
	return found;
}

static void free_namesakes(struct namesakes *namesakes)
{
	vec_free(&namesakes->lines[0]);
	vec_free(&namesakes->lines[1]);
	free(namesakes);
}

static void number_frames(struct numbering *frames, const struct rows *rows)
{
	rows_each(row, rows) {
		if (row->key.function)
			number_of(frames, row->key.function);
		for (const struct stack *stack = row->key.stack; stack; stack = stack->caller)
			number_of(frames, stack->frame);
	}
}

static int by_line(const void *left, const void *right)
{
	const struct frame *a = *(const void *const *)left, *b = *(const void *const *)right;

	return (a->line > b->line) - (a->line < b->line);
}

/* Lists the known definitions of `rec` on one side of the table, by rising line. */
static void list_definitions(struct namesakes **table, const struct recording *rec,
			     const struct numbering *frames, int side)
{
	struct numbering functions = { 0 };

	vec_each(frame, &frames->pointers)
		if (definition_line(rec, *frame))
			number_of(&functions, function_of(rec, *frame));
	if (functions.pointers.count)
		qsort(functions.pointers.items, functions.pointers.count, sizeof(void *), by_line);
	vec_each(item, &functions.pointers) {
		const struct frame *function = *item;
		struct namesakes *namesakes = namesakes_of(table, rec, function);

		vec_push(&namesakes->lines[side], function->line);
	}
	numbering_free(&functions);
}

static struct numbering frames_of(const struct recording *rec)
{
	struct numbering frames = { 0 };

	number_frames(&frames, &rec->rows);
	number_frames(&frames, &rec->paths);
	return frames;
}

/* Where a definition of the first side is on the second. If each has as many and none is on the
 * same line, all have moved. Otherwise a line that only one side has is another function. */
static uint32_t moved_line(const struct namesakes *namesakes, uint32_t line)
{
	const uint32_t *from = namesakes->lines[0].items, *to = namesakes->lines[1].items;
	size_t count = namesakes->lines[1].count, at = 0;

	if (!line)
		return count == 1 ? to[0] : 0;
	if (namesakes->lines[0].count != count)
		return line;
	for (size_t i = 0, j = 0; i < count && j < count; from[i] < to[j] ? i++ : j++)
		if (from[i] == to[j])
			return line;
	while (at + 1 < count && from[at] != line)
		at++;
	return to[at];
}

static void replace_frames(struct rows *rows, struct symbols *symbols, struct numbering *frames,
			   const struct frame **replacements)
{
	VEC(const struct frame *) path = { 0 };
	struct rows replaced = { 0 };

	rows_each(row, rows) {
		struct row_key key = row->key;

		if (key.function)
			key.function = replacements[number_of(frames, key.function)];
		for (; key.stack; key.stack = key.stack->caller)
			vec_push(&path, replacements[number_of(frames, key.stack->frame)]);
		while (path.count)
			key.stack = symbols_stack(symbols, path.items[--path.count], key.stack);
		rows_add(&replaced, &key, row->value);
	}
	vec_free(&path);
	rows_free(rows);
	*rows = replaced;
}

void functions_align(struct recording *rec, const struct recording *model)
{
	struct numbering frames = frames_of(rec), others = frames_of(model);
	const struct frame **moved = xcalloc(frames.pointers.count, sizeof(*moved));
	struct namesakes *table = NULL;
	bool any = false;

	list_definitions(&table, rec, &frames, 0);
	list_definitions(&table, model, &others, 1);
	for (size_t i = 0; i < frames.pointers.count; i++) {
		const struct frame *frame = frames.pointers.items[i];
		uint32_t line =
			moved_line(namesakes_of(&table, rec, frame), definition_line(rec, frame));

		moved[i] = is_at_definition(rec, frame)
				   ? symbols_frame_at(rec->symbols, frame, line, 0)
				   : symbols_frame_at(rec->symbols, frame, frame->line, line);
		any |= moved[i] != frame;
	}
	if (any) {
		replace_frames(&rec->rows, rec->symbols, &frames, moved);
		replace_frames(&rec->paths, rec->symbols, &frames, moved);
	}
	hash_free(table, free_namesakes);
	free(moved);
	numbering_free(&frames);
	numbering_free(&others);
}
