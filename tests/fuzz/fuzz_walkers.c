/* Each VM's BPF programs and its decoders of names, on damaged snapshots. The input is two bytes
 * that pick a scene, and then the damage. */
#include <glob.h>

#include "tests/fuzz/input.h"
#include "tests/replay/scene.h"

#define HEAD 2

const char replay_objects[] = "build/fuzz/replay";

static VEC(json_object *) scenes;

static void read_scenes(void)
{
	glob_t paths;

	if (glob("tests/replay/*/*.json.gz", 0, NULL, &paths))
		abort();
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		json_object *snapshot = snapshot_read(paths.gl_pathv[i]);

		for (size_t j = 0; j < json_object_array_length(snapshot); j++)
			vec_push(&scenes, json_object_get(json_object_array_get_idx(snapshot, j)));
		json_object_put(snapshot);
	}
	globfree(&paths);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (!scenes.count)
		read_scenes();
	if (size >= HEAD && scenes.count)
		replay_damaged(scenes.items[(bytes[0] | bytes[1] << 8) % scenes.count],
			       bytes + HEAD, size - HEAD);
	return 0;
}
