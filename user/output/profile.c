#include "output/profile.h"

#include "output/words.h"

const struct rows *profile_rows(const struct recording *rec)
{
	return rows_count(&rec->paths) ? &rec->paths : &rec->rows;
}

uint64_t profile_weight(const struct recording *rec, const struct row *row)
{
	return rec->command == COMMAND_CALLS ? row->value.self_ns : row->value.count;
}

static void push_frame(struct profile *profile, const struct recording *rec,
		       const struct frame *frame)
{
	uint32_t location = number_of(&profile->locations, frame);

	if (location == profile->function_of.count)
		vec_push(&profile->function_of,
			 number_of(&profile->functions, function_of(rec, frame)));
	vec_push(&profile->path, location);
}

static void push_label(struct profile *profile, const struct recording *rec, const char *name,
		       const char *file)
{
	push_frame(profile, rec,
		   symbols_frame(rec->symbols, (struct frame){ .name = name, .file = file }));
}

/* Takes `text`. */
static void push_bracketed(struct profile *profile, const struct recording *rec, char *text)
{
	char *label = xasprintf("[%s]", text);

	push_label(profile, rec, label, NULL);
	free(label);
	free(text);
}

void profile_walk(struct profile *profile, const struct recording *rec, const struct row_key *key)
{
	profile->path.count = 0;
	if (rec->command == COMMAND_EXITS && profile->instruction_file) {
		push_label(profile, rec, key->op ?: key->reason, profile->instruction_file);
	} else if (rec->command == COMMAND_EXITS) {
		char *label = say_exit(key);

		push_label(profile, rec, label, NULL);
		free(label);
	} else if (rec->command == COMMAND_OPS) {
		if (key->next)
			push_label(profile, rec, key->next, NULL);
		push_label(profile, rec, key->op, NULL);
	}
	if (is_waiting(key->activity))
		push_bracketed(profile, rec, say_activity(key->activity));
	if (key->function)
		push_frame(profile, rec, key->function);
	for (const struct stack *stack = key->stack; stack; stack = stack->caller)
		push_frame(profile, rec, stack->frame);
	if (!profile->path.count)
		push_label(profile, rec, "[unknown]", NULL);
	if (key->truncated)
		push_label(profile, rec, "[truncated]", NULL);
	if (key->tid)
		push_bracketed(profile, rec, say_thread(key));
	if (key->pid)
		push_bracketed(profile, rec, xasprintf("pid %d", key->pid));
}

static int compare_numbers(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

void profile_add_totals(const struct profile *profile, struct rows *totals, uint64_t weight)
{
	size_t depth = profile->path.count;
	uint32_t *functions = xcalloc(depth, sizeof(*functions));

	for (size_t i = 0; i < depth; i++)
		functions[i] = profile->function_of.items[profile->path.items[i]];
	qsort(functions, depth, sizeof(*functions), compare_numbers);
	for (size_t i = 0; i < depth; i++)
		if (!i || functions[i] != functions[i - 1])
			rows_add(totals,
				 &(struct row_key){
					 .function = profile_function(profile, functions[i]) },
				 (struct row_value){ .count = weight });
	free(functions);
}

void profile_free(struct profile *profile)
{
	numbering_free(&profile->locations);
	numbering_free(&profile->functions);
	vec_free(&profile->function_of);
	vec_free(&profile->path);
}
