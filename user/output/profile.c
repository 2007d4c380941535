#include "output/profile.h"

#include "model/sources.h"
#include "output/words.h"

const struct rows *profile_rows(const struct recording *rec)
{
	return rows_count(&rec->paths) ? &rec->paths : &rec->rows;
}

uint64_t profile_weight(const struct recording *rec, const struct row *row)
{
	return rec->command == COMMAND_CALLS ? row->value.self_ns : row->value.count;
}

static inline void push_frame(struct profile *profile, const struct recording *rec,
			      const struct frame *frame)
{
	uint32_t location = number_of(&profile->locations, frame);

	if (location == profile->function_of.count)
		vec_push(&profile->function_of,
			 number_of(&profile->functions, function_of(rec, frame)));
	if (profile->path.count < profile->path.capacity)
		profile->path.items[profile->path.count++] = location;
	else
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

static void push_exit(struct profile *profile, const struct recording *rec,
		      const struct row_key *key)
{
	const struct frame *place = profile->exits_have_lines ? row_line(key) : NULL;
	char *label = say_exit(key);
	struct frame frame = { .name = label };

	if (place) {
		frame.file = place->file;
		frame.line = frame.first_line = place->line;
	}
	push_frame(profile, rec, symbols_frame(rec->symbols, frame));
	free(label);
}

void profile_walk(struct profile *profile, const struct recording *rec, const struct row_key *key)
{
	profile->path.count = 0;
	if (rec->command == COMMAND_EXITS && profile->instruction_file) {
		push_label(profile, rec, key->op ?: key->reason, profile->instruction_file);
	} else if (rec->command == COMMAND_EXITS) {
		push_exit(profile, rec, key);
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

void profile_free(struct profile *profile)
{
	numbering_free(&profile->locations);
	numbering_free(&profile->functions);
	vec_free(&profile->function_of);
	vec_free(&profile->path);
}
