#include "output/causes.h"

#include <string.h>

#include "output/words.h"

static const struct {
	const char *name, *words;
} causes[] = {
	{ "map_full", "new stacks came faster than vmscope could take them" },
	{ "ring_full", "events came faster than vmscope could take them" },
	{ "read_failed", "the target's memory could not be read, or made no sense" },
	{ "busy", "too many threads were inside probes at once" },
	{ "thread_limit", "more threads ran than there is room for" },
	{ "cell_limit", "the VM has more opcodes, pairs or functions than the SDK has room for" },
	{ "other_tracer", "another vmscope had the VM count its opcodes in another way" },
	{ "batch_missed", "a thread's batch of events was not seen" },
	{ "memory_limit", "names and stacks have taken all the memory that they may" },
	{ "thread_moved", "a thread waited only in moments too short to read its stack" },
	{ "slow_reader", "the output was too slow" },
	{ "depth", "the stack was too deep to keep all of it" },
	{ "function_limit", "there were more functions than there is room for" },
	{ "path_limit", "there were more call paths than there is room for" },
	{ "tick_missed", "the target ran while its clocks did not tick" },
	{ "tick_skipped", "skipped to stay under the overhead budget" },
	{ "unknown", "the recording does not say why" },
	{ "walk_failed", "the outer frames could not be read" },
	{ "unresolved_name", "a function's name could not be read" },
	{ "incidental_exit", "the VM does not count these as side exits" },
	{ "capture_missed", "counted, but not kept for --last" },
	{ "other_reason", "left out by --reason" },
	{ "filtered", "left out by --function, --tid or --depth" },
	{ "not_last", "older than those that --last keeps" },
	{ "old_thread", "threads that had long been silent made room for others" },
	{ "exit_rate", "side exits came faster than --on-exit shows them" },
};

static char *say_why(const struct recording *rec, const char *name)
{
	char *words;

	if (!strcmp(name, "no_guest_frame"))
		return xasprintf("the thread was running no %s code", rec->target.vm ?: "guest");
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (!strcmp(causes[i].name, name))
			return xstrdup(causes[i].words);
	words = xstrdup(name); /* another release saved it */
	for (char *at = words; (at = strchr(at, '_'));)
		*at = ' ';
	return words;
}

char *say_cause(const struct recording *rec, const struct cause *cause)
{
	const char *unit = rec->command == COMMAND_TRACE ? "events" : unit_names[rec->unit];
	char *why = say_why(rec, cause->name);
	char *text = xasprintf("%s %.*s: %s", say_count(cause->count).text,
			       (int)strlen(unit) - (cause->count == 1), unit, why);

	free(why);
	return text;
}
