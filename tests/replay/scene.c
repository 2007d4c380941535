/* Scenes as JSON. */
#include "tests/replay/scene.h"

#include <err.h>
#include <string.h>
#include <zlib.h>

#define MAX_SNAPSHOT_BYTES (8 << 20) /* unpacked */

extern const struct adapter *const __start_adapters[], *const __stop_adapters[];

static void put_text(json_object *saved, const char *name, const char *text)
{
	json_object_object_add(saved, name, json_object_new_string(text));
}

#define put_bytes(saved, name, value) \
	json_object_object_add(saved, name, bytes_to_json(&(value), sizeof(value)))
#define get_bytes(saved, name, value) \
	bytes_from_json(&(value), sizeof(value), json_object_object_get(saved, name))

static const char *get_text(json_object *saved, const char *name)
{
	return json_object_get_string(json_object_object_get(saved, name));
}

/* Only an exit and a sampled opcode are named by these. */
static void put_labels(json_object *saved, const struct scene *scene)
{
	json_object *ops = json_object_new_array(), *reasons = json_object_new_array();

	if (scene->command != COMMAND_STACKS) {
		vec_each(op, &scene->instance->plan->ops)
			json_object_array_add(ops, json_object_new_string(op->name ?: ""));
		vec_each(reason, &scene->instance->plan->reasons)
			json_object_array_add(reasons, json_object_new_string(*reason ?: ""));
	}
	json_object_object_add(saved, "ops", ops);
	json_object_object_add(saved, "reasons", reasons);
}

static void get_labels(json_object *saved, struct plan *plan)
{
	json_object *ops = json_object_object_get(saved, "ops");
	json_object *reasons = json_object_object_get(saved, "reasons");

	for (size_t i = 0; i < json_object_array_length(ops); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(ops, i));

		vec_push(&plan->ops, (struct op_name){ .name = *name ? xstrdup(name) : NULL });
	}
	for (size_t i = 0; i < json_object_array_length(reasons); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(reasons, i));

		vec_push(&plan->reasons, *name ? xstrdup(name) : NULL);
	}
}

json_object *scene_to_json(const struct scene *scene, const struct layout_table *table)
{
	const struct instance *instance = scene->instance;
	json_object *saved = json_object_new_object();

	put_text(saved, "vm", instance->vm.name);
	put_text(saved, "version", instance->vm.version);
	put_text(saved, "adapter", instance->vm.build->adapter->name);
	put_text(saved, "object", scene->object->name);
	put_text(saved, "program", scene->program);
	put_text(saved, "command", command_names[scene->command]);
	if (table) {
		put_text(saved, "tables", table->vm);
		put_text(saved, "table", table->release);
	}
	put_bytes(saved, "registers", scene->hit.regs);
	put_bytes(saved, "tls", scene->hit.tls);
	put_bytes(saved, "thread", scene->hit.id);
	put_bytes(saved, "cookie", scene->hit.cookie);
	put_bytes(saved, "bias", scene->bias);
	put_labels(saved, scene);
	json_object_object_add(saved, "config",
			       config_to_json(scene->object, table, instance->config));
	json_object_object_add(saved, "memory", memory_to_json(&scene->memory));
	return saved;
}

json_object *snapshot_read(const char *path)
{
	char *text = xcalloc(1, MAX_SNAPSHOT_BYTES + 1);
	gzFile file = gzopen(path, "r");
	json_object *scenes;

	if (!file)
		err(2, "cannot open %s", path);
	gzread(file, text, MAX_SNAPSHOT_BYTES);
	gzclose(file);
	scenes = json_tokener_parse(text);
	free(text);
	if (!json_object_is_type(scenes, json_type_array))
		errx(2, "%s is no snapshot", path);
	return scenes;
}

const struct layout_table *replay_table(json_object *saved)
{
	const char *release = get_text(saved, "table"), *dash;
	const struct layout_table *table;
	bool verified;

	if (!release)
		return NULL;
	dash = strchr(release, '-');
	table = layout_pick(layout_tables, get_text(saved, "tables"), release, dash ? dash + 1 : "",
			    &verified);
	if (!table)
		errx(2, "there is no table for %s %s", get_text(saved, "tables"), release);
	return table;
}

static const struct adapter *find_adapter(const char *name)
{
	for (const struct adapter *const *entry = __start_adapters; entry < __stop_adapters;
	     entry++)
		if (!strcmp((*entry)->name, name))
			return *entry;
	errx(2, "there is no adapter %s", name);
}

static void get_scene(json_object *saved, struct scene *scene)
{
	scene->object = object_find(get_text(saved, "object"));
	scene->program = get_text(saved, "program");
	while (strcmp(command_names[scene->command], get_text(saved, "command")) != 0)
		scene->command++;
	get_bytes(saved, "registers", scene->hit.regs);
	get_bytes(saved, "tls", scene->hit.tls);
	get_bytes(saved, "thread", scene->hit.id);
	get_bytes(saved, "cookie", scene->hit.cookie);
	get_bytes(saved, "bias", scene->bias);
	memory_from_json(&scene->memory, json_object_object_get(saved, "memory"));
}

void replay_open(struct replay *replay, json_object *saved, const struct layout_table *table)
{
	struct scene *scene = &replay->scene;
	struct vm *vm = &replay->instance.vm;

	*replay = (struct replay){
		.scene.instance = &replay->instance,
		.process = { .pidfd = -1, .directory = -1, .memory = -1 },
		.target = { .process = &replay->process, .label = "a snapshot" },
		.build = { .adapter = find_adapter(get_text(saved, "adapter")), .verified = true },
		.instance = { .plan = &replay->plan,
			      .request = &replay->request,
			      .proc = &replay->process },
	};
	get_scene(saved, scene);
	get_labels(saved, &replay->plan);
	replay->module = (struct module){ .path = "", .mapped = true, .bias = scene->bias };
	replay->request = (struct request){ .command = scene->command, .depth = MAX_DEPTH };
	replay->plan.config =
		config_from_json(scene->object, table, json_object_object_get(saved, "config"));
	replay->plan.config_size = scene->object->config_size;
	replay->instance.config = xmemdup(replay->plan.config, replay->plan.config_size);
	*vm = (struct vm){ &replay->target, &replay->module, .build = &replay->build };
	snprintf(vm->name, sizeof(vm->name), "%s", get_text(saved, "vm"));
	snprintf(vm->version, sizeof(vm->version), "%s", get_text(saved, "version"));
	if (scene->object->restore)
		scene->object->restore(table, &replay->build, &replay->instance);
}

void replay_close(struct replay *replay)
{
	instance_detach(&replay->instance);
	if (replay->build.facts && replay->build.adapter->forget)
		replay->build.adapter->forget(&replay->build);
	free(replay->build.facts);
	plan_free(&replay->plan);
	vec_free(&replay->scene.memory.lines);
}
