#include "tests/replay/object.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <err.h>
#include <string.h>

#include "probe/images.h"
#include "tests/replay/memory.h"

// NOLINTNEXTLINE(misc-no-recursion): as deep as the config's structs are nested
static void list_members(struct object *object, const struct btf *btf, int id, const char *name,
			 size_t offset)
{
	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, id));

	if (!btf_is_struct(type)) {
		vec_push(&object->members,
			 (struct member){ xstrdup(name), offset, btf__resolve_size(btf, id) });
		return;
	}
	for (int i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		char *inner = xasprintf("%s%s%s", name, *name ? "." : "",
					btf__name_by_offset(btf, member->name_off));

		list_members(object, btf, member->type, inner,
			     offset + btf_member_bit_offset(type, i) / 8);
		free(inner);
	}
}

/* The names of the config's members are in the BTF of the real object. */
static void read_config_type(struct object *object)
{
	struct bpf_object *opened = images_open(object->name);
	const struct btf *btf;
	int type;

	if (!opened)
		errx(2, "there is no BPF object %s", object->name);
	btf = bpf_object__btf(opened);
	type = btf__type_by_id(btf, btf__find_by_name_kind(btf, "vm", BTF_KIND_VAR))->type;
	object->config_size = btf__resolve_size(btf, type);
	list_members(object, btf, type, "", 0);
	bpf_object__close(opened);
}

const struct object *object_find(const char *name)
{
	static VEC(struct object *) loaded;
	struct object *object;
	char *path;

	vec_each(known, &loaded)
		if (!strcmp((*known)->name, name))
			return *known;
	object = xcalloc(1, sizeof(*object));
	path = xasprintf("%s/%s.so", replay_objects, name);
	*object = (struct object){ .name = xstrdup(name), .library = dlopen(path, RTLD_NOW) };
	free(path);
	if (!object->library)
		errx(2, "%s: run `make replay`", dlerror());
	object->layout = dlsym(object->library, "replay_layout");
	object->restore = dlsym(object->library, "replay_restore");
	read_config_type(object);
	vec_push(&loaded, object);
	return object;
}

void *object_symbol(const struct object *object, const char *name)
{
	void *found = dlsym(object->library, name);

	if (!found)
		errx(2, "the BPF object %s has no %s", object->name, name);
	return found;
}

static char *config_of_table(const struct object *object, const struct layout_table *table)
{
	char *config = xcalloc(1, object->config_size);

	if (table && object->layout)
		object->layout(table, config);
	return config;
}

json_object *config_to_json(const struct object *object, const struct layout_table *table,
			    const void *config)
{
	json_object *saved = json_object_new_object();
	char *implied = config_of_table(object, table);

	vec_each(member, &object->members) {
		const char *value = (const char *)config + member->offset;

		if (memcmp(value, implied + member->offset, member->size) != 0)
			json_object_object_add(saved, member->name,
					       bytes_to_json(value, member->size));
	}
	free(implied);
	return saved;
}

void *config_from_json(const struct object *object, const struct layout_table *table,
		       json_object *saved)
{
	char *config = config_of_table(object, table);
	json_object *value;

	vec_each(member, &object->members)
		if (json_object_object_get_ex(saved, member->name, &value))
			bytes_from_json(config + member->offset, member->size, value);
	return config;
}
