/* A scene is one tick or one hit of a probe, with all that its program reads. A snapshot is the
 * scenes of one build. */
#pragma once

#include "host/helpers.h"
#include "tests/replay/memory.h"
#include "tests/replay/object.h"

struct scene {
	const struct object *object;
	const char *program;
	enum command command;
	struct hit hit;
	uint64_t bias; /* of the VM's module */
	struct memory memory;
	struct instance *instance;
};

/* Runs the program, and gives what it counted: any of "stack", "end", "op", "reason" and
 * "function"; or else "lost" or "cut", with the number of the cause. */
json_object *scene_run(struct scene *scene);

/* `table` is the one that the adapter picked, or NULL. Call it after the run, which finds the
 * memory. */
json_object *scene_to_json(const struct scene *scene, const struct layout_table *table);

/* A scene that was saved, with what stands in for its process and its build. It stays where it was
 * made. */
struct replay {
	struct scene scene;
	struct process process;
	struct module module;
	struct target target;
	struct build build;
	struct plan plan;
	struct request request;
	struct instance instance;
};

/* The list of a snapshot's scenes. */
json_object *snapshot_read(const char *path);

/* Today's table for a saved scene, or NULL if its build needs none. */
const struct layout_table *replay_table(json_object *saved);

/* `saved` must outlive the replay. */
void replay_open(struct replay *replay, json_object *saved, const struct layout_table *table);
void replay_close(struct replay *replay);

/* Replays a saved scene after changes to its memory and registers, one for each DAMAGE_BYTES of
 * `bytes`. Aborts if a name is no text, or if a tick is neither counted nor accounted for. */
#define DAMAGE_BYTES 8
void replay_damaged(json_object *saved, const uint8_t *bytes, size_t size);
