/* Runs a scene's program, and names what it counted as the tracer would. */
#include <errno.h>
#include <string.h>

#include "capture/names.h"
#include "tests/replay/scene.h"

struct run {
	struct names names;
	struct memory *memory;
	struct stack_record *stack; /* the last that was sent */
};

static bool read_memory(void *run, __u64 address, void *into, __u32 size)
{
	return memory_read(((struct run *)run)->memory, address, into, size);
}

/* The linker leads process_read() here, so that adapters read the snapshot too. */
__typeof__(process_read) __real_process_read, __wrap_process_read;

int __wrap_process_read(const struct process *proc, uint64_t address, void *buffer, size_t size)
{
	if (!host)
		return __real_process_read(proc, address, buffer, size);
	return memory_read(((struct run *)host->context)->memory, address, buffer, size) ? 0
											 : -EFAULT;
}

static void take_record(void *context, const void *record, __u64 size)
{
	__u32 kind = *(const __u32 *)record;
	struct run *run = context;

	if (kind == RECORD_PIECE || kind == RECORD_CODE) {
		names_record(&run->names, record, size);
	} else if (kind == RECORD_STACK) {
		free(run->stack);
		run->stack = xmemdup(record, size);
	}
}

static json_object *text_or_null(const char *text)
{
	return text ? json_object_new_string(text) : NULL;
}

static json_object *frame_to_json(const struct frame *frame)
{
	json_object *made = json_object_new_array();

	json_object_array_add(made, text_or_null(frame->name));
	json_object_array_add(made, text_or_null(frame->file));
	json_object_array_add(made, frame->line ? json_object_new_int64(frame->line) : NULL);
	return made;
}

static void add_stack(json_object *result, struct run *run)
{
	static const char *const ends[] = {
		[STACK_WHOLE] = "whole", [STACK_CUT] = "cut", [STACK_FAILED] = "failed"
	};
	json_object *frames = json_object_new_array();

	for (__u32 i = 0; i < run->stack->depth; i++)
		json_object_array_add(
			frames, frame_to_json(names_frame(&run->names, run->stack->frames[i], 0)));
	json_object_object_add(result, "stack", frames);
	json_object_object_add(result, "end", text_or_null(ends[run->stack->end]));
}

static void add_count(json_object *result, struct run *run, const struct count_key *key)
{
	json_object_object_add(result, "op", text_or_null(names_op(&run->names, key->op)));
	json_object_object_add(result, "reason",
			       text_or_null(names_reason(&run->names, key->detail)));
	if (run->stack)
		add_stack(result, run);
	else if (key->where)
		json_object_object_add(result, "function",
				       frame_to_json(names_code(&run->names, key->where)));
}

static void add_cause(json_object *result, const char *name, const __u64 *counts, int kinds)
{
	for (int cause = 0; cause < kinds; cause++)
		if (counts[cause])
			json_object_object_add(result, name, json_object_new_int(cause));
}

static void configure(const struct scene *scene)
{
	const struct shared shared = { .process = { scene->bias, .bound = 1 }, .window = 1 };
	const struct settings settings = {
		.depth = MAX_DEPTH,
		.work_slots = 1,
		.map_entries = 64,
		.by_function = scene->command == COMMAND_OPS,
	};

	memcpy(object_symbol(scene->object, "vm"), scene->instance->config,
	       scene->object->config_size);
	memcpy(object_symbol(scene->object, "settings"), &settings, sizeof(settings));
	memcpy(object_symbol(scene->object, "shared"), &shared, sizeof(shared));
}

json_object *scene_run(struct scene *scene)
{
	int (*program)(void *) = object_symbol(scene->object, scene->program);
	const struct shared *shared = object_symbol(scene->object, "shared");
	json_object *result = json_object_new_object();
	struct symbols symbols = { 0 };
	struct run run = { .names = { .instance = scene->instance, .symbols = &symbols },
			   .memory = &scene->memory };
	struct host world = { scene->hit, read_memory, take_record, .context = &run };
	const struct count_key *key;

	configure(scene);
	host = &world;
	program(&host->hit.regs);
	key = host_any_key(object_symbol(scene->object, "counts"));
	if (key) {
		add_count(result, &run, key);
	} else {
		add_cause(result, "lost", shared->process.omissions.losses, LOSS_KINDS);
		add_cause(result, "cut", shared->process.omissions.cuts, CUT_KINDS);
	}
	host_empty_maps(&world);
	host = NULL;
	free(run.stack);
	names_free(&run.names);
	symbols_free(&symbols);
	return result;
}
