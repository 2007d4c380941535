/* replay SNAPSHOT: prints what the program of each scene counts, a line for each.
 * replay SNAPSHOT shifted: the same, with every number of the layout table 8 too high.
 * replay SNAPSHOT damaged COUNT: runs that many damaged scenes, always the same ones. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "tests/replay/scene.h"

#define MAX_DAMAGES 12

const char replay_objects[] = REPLAY_OBJECTS;

static void print_result(json_object *saved, uint64_t shift)
{
	const struct layout_table *table = replay_table(saved);
	VEC(struct layout_row) rows = { 0 };
	struct layout_table shifted;
	struct replay replay;
	json_object *result;

	if (table) {
		for (const struct layout_row *row = table->rows; row->name; row++)
			vec_push(&rows, (struct layout_row){ row->name, row->value + shift });
		vec_push(&rows, (struct layout_row){ 0 });
		shifted = (struct layout_table){ table->vm, table->release, .rows = rows.items };
	}
	replay_open(&replay, saved, table ? &shifted : NULL);
	result = scene_run(&replay.scene);
	puts(json_object_to_json_string(result));
	json_object_put(result);
	replay_close(&replay);
	vec_free(&rows);
}

static void run_damaged(json_object *scenes, unsigned long count)
{
	uint8_t bytes[MAX_DAMAGES * DAMAGE_BYTES];

	srandom(1);
	for (unsigned long round = 0; round < count; round++) {
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = random();
		replay_damaged(
			json_object_array_get_idx(scenes, round % json_object_array_length(scenes)),
			bytes, (1 + random() % MAX_DAMAGES) * DAMAGE_BYTES);
	}
}

int main(int argc, char **argv)
{
	json_object *scenes;

	if (argc < 2)
		errx(2, "usage: replay SNAPSHOT [shifted | damaged COUNT]");
	text_init();
	scenes = snapshot_read(argv[1]);
	if (argc == 4)
		run_damaged(scenes, strtoul(argv[3], NULL, 10));
	else
		for (size_t i = 0; i < json_object_array_length(scenes); i++)
			print_result(json_object_array_get_idx(scenes, i), argc == 3 ? 8 : 0);
	json_object_put(scenes);
	return 0;
}
