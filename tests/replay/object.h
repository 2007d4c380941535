/* A BPF object that was compiled for the host, with its VM's hooks. */
#pragma once

#include <json-c/json.h>

#include "tests/replay/hooks.h"

/* A member of the config that is no struct, such as "layout.frame_size". */
struct member {
	char *name;
	size_t offset, size;
};

struct object {
	const char *name;
	void *library;
	size_t config_size;
	VEC(struct member) members;
	__typeof__(replay_layout) *layout;   /* or NULL */
	__typeof__(replay_restore) *restore; /* or NULL */
};

/* The folder of the libraries that suit this program: its main file defines it. */
extern const char replay_objects[];

/* By the name that a plan gives it. It stays loaded. */
const struct object *object_find(const char *name);

/* A program, a map or a variable. */
void *object_symbol(const struct object *object, const char *name);

/* The members that do not follow from the table, by name: so a snapshot outlives changes to the
 * struct. `table` may be NULL. */
json_object *config_to_json(const struct object *object, const struct layout_table *table,
			    const void *config);
void *config_from_json(const struct object *object, const struct layout_table *table,
		       json_object *saved);
