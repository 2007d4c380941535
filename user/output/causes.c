#include "output/causes.h"

#include <string.h>

#include "base/mem.h"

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
	{ "no_guest_frame", "the thread was running none of the VM's own language" },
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

const char *say_cause(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (!strcmp(causes[i].name, name))
			return causes[i].words;
	return NULL;
}
