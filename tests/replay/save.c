/* save PID COMMAND NUMBER [FOLDER...]: prints one scene of a running VM, for snapshots.py.
 *
 * It makes the plan that the tracer would, runs the plan's program on the process's memory, and
 * keeps what that read. For a sampler, NUMBER is the thread to look at. For probes it is how many
 * counted hits to let pass, and "armed" is printed once they are set. Wherever the memory holds the
 * path of a FOLDER, the scene has underscores. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "proc/maps.h"
#include "tests/replay/catch.h"
#include "tests/replay/scene.h"
#include "vm/choice.h"

#define MARGIN 256 /* the longest FOLDER */

const char replay_objects[] = REPLAY_OBJECTS;

static const struct layout_table *picked;

/* The linker leads layout_pick() here. */
__typeof__(layout_pick) __real_layout_pick, __wrap_layout_pick;
__typeof__(process_read) __real_process_read;

const struct layout_table *__wrap_layout_pick(const struct layout_table *tables, const char *vm,
					      const char *version, const char *variant,
					      bool *verified)
{
	return picked = __real_layout_pick(tables, vm, version, variant, verified);
}

struct saver {
	struct process proc;
	struct target target;
	mapping_list maps;
	char **hidden;
	struct catcher catcher;
	struct scene scene;
};

static bool is_code(const struct saver *saver, uint64_t address)
{
	struct extent text;

	vec_each(module, &saver->target.modules) {
		if (binary_section(module->binary, ".text", &text) &&
		    extent_holds(text, address - module->bias))
			return true;
		/* On arm64, constants share a mapping with the code. */
		if (binary_section(module->binary, ".rodata", &text) &&
		    extent_holds(text, address - module->bias))
			return false;
	}
	/* V8 maps a part of that a second time. */
	vec_each(map, &saver->maps)
		if (map->executable && map->inode && address >= map->start && address < map->end)
			return true;
	return false;
}

/* A path may lie across lines, so those around the line are searched too. */
static bool fetch_line(void *context, struct line *line)
{
	char around[MARGIN + LINE_BYTES + MARGIN] = { 0 }, *found;
	const struct saver *saver = context;

	if (is_code(saver, line->address))
		return false;
	for (size_t at = 0; at < sizeof(around); at += LINE_BYTES)
		if (__real_process_read(&saver->proc, line->address - MARGIN + at, around + at,
					LINE_BYTES) &&
		    at == MARGIN)
			return false;
	for (char **folder = saver->hidden; *folder; folder++)
		while ((found = memmem(around, sizeof(around), *folder, strlen(*folder))))
			memset(found + 1, '_', strlen(*folder) - 1);
	memcpy(line->bytes, around + MARGIN, LINE_BYTES);
	return true;
}

static bool run_counts(struct scene *scene)
{
	json_object *result;
	bool counted;

	vec_free(&scene->memory.lines);
	result = scene_run(scene);
	counted = json_object_object_get_ex(result, "op", NULL) ||
		  json_object_object_get_ex(result, "lost", NULL);
	json_object_put(result);
	return counted;
}

static uint64_t site_address(const struct instance *instance, size_t index)
{
	const struct module *module = instance->vm.module;

	vec_each(run, &instance->plan->runs)
		if (run->first <= index)
			module = run->module;
	return module->bias + instance->plan->sites.items[index].address;
}

static void run_at_probe(struct saver *saver, unsigned long passing)
{
	struct scene *scene = &saver->scene;
	const struct plan *plan = scene->instance->plan;

	for (size_t i = 0; i < plan->sites.count; i++)
		vec_push(&saver->catcher.breakpoints,
			 (struct breakpoint){ .address = site_address(scene->instance, i) });
	catch_arm(&saver->catcher);
	puts("armed");
	fflush(stdout);
	do {
		const struct site *site =
			&plan->sites.items[catch_hit(&saver->catcher, &scene->hit)];

		scene->program = site->program;
		scene->hit.cookie = site->address << COOKIE_ADDRESS_SHIFT | site->value;
	} while (!run_counts(scene) || passing--);
}

static void save(struct saver *saver, struct instance *instance, unsigned long number)
{
	struct scene *scene = &saver->scene;
	json_object *saved;

	*scene = (struct scene){
		.object = object_find(instance->plan->object),
		.program = instance->plan->sampler,
		.command = instance->request->command,
		.bias = instance->vm.module->bias,
		.memory = { .fetch = fetch_line, .context = saver },
		.instance = instance,
	};
	if (scene->program) {
		catch_thread(&saver->catcher, number, &scene->hit);
		run_counts(scene);
	} else {
		run_at_probe(saver, number);
	}
	catch_release(&saver->catcher);
	saved = scene_to_json(scene, picked);
	puts(json_object_to_json_string(saved));
	json_object_put(saved);
	vec_free(&scene->memory.lines);
}

int main(int argc, char **argv)
{
	struct saver saver = { .hidden = argv + 4, .catcher.proc = &saver.proc };
	struct request request = { .depth = MAX_DEPTH };
	struct builds builds = { 0 };
	struct choice choice;
	struct error err;

	if (argc < 4)
		errx(2, "usage: save PID stacks|ops|exits NUMBER [FOLDER...]");
	text_init();
	while (request.command < COMMAND_COUNT &&
	       strcmp(command_names[request.command], argv[2]) != 0)
		request.command++;
	request.source = request.command == COMMAND_EXITS ? SOURCE_UPROBE : SOURCE_SAMPLE;
	request.by_function = request.command == COMMAND_OPS;
	if (process_open(&saver.proc, strtol(argv[1], NULL, 10), &err) ||
	    target_from_process(&saver.target, &saver.proc, &err) ||
	    choice_make(&choice, &builds, &saver.target, &request, &err) != FIT_SERVED)
		errx(2, "%s", err.message);
	mappings_read(&saver.proc, &saver.maps);
	save(&saver, &choice.instance, strtoul(argv[3], NULL, 10));
	mappings_free(&saver.maps);
	choice_free(&choice);
	builds_free(&builds);
	target_free(&saver.target);
	process_close(&saver.proc);
	return 0;
}
