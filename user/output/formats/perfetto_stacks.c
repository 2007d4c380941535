/* Sampled stacks in the Trace Event JSON that Perfetto opens: each thread's track is its flame
 * graph, with a sample as long as the time that it stands for. Their order is not kept. */
#include <math.h>

#include "base/json.h"
#include "output/format.h"
#include "output/summary.h"
#include "output/tracks.h"
#include "output/tree.h"
#include "output/words.h"

#define US_PER_SECOND 1e6

static void open_event(struct json *json, const struct track *track, const char *phase,
		       const char *name)
{
	json_break(json);
	json_open(json, NULL, '{');
	json_text(json, "ph", phase);
	json_whole(json, "pid", track->owner.pid ?: track->rec.target.pid);
	json_whole(json, "tid", track->owner.tid);
	json_text(json, "name", name);
}

static void close_event(struct json *json, const char *argument, const char *text)
{
	json_open(json, "args", '{');
	json_text(json, argument, text);
	json_close(json, '}');
	json_close(json, '}');
}

/* Both ends are rounded, so that slices nest. */
static void put_slice(struct json *json, const struct track *track, const struct frame *function,
		      uint64_t start, uint64_t end)
{
	double each = track->rec.rate ? US_PER_SECOND / track->rec.rate : 1;
	char *name = say_name(function), *place = say_place(function);
	uint64_t from = fmin((double)start * each, INT64_MAX),
		 to = fmin((double)end * each, INT64_MAX);

	open_event(json, track, "X", name);
	json_whole(json, "ts", from);
	json_whole(json, "dur", to - from);
	close_event(json, "place", place);
	free(name);
	free(place);
}

static void put_track(struct json *json, const struct track *track)
{
	VEC(uint64_t) starts = { 0 }; /* by depth: where the next frame goes */
	struct tree tree = { 0 };

	open_event(json, track, "M", "thread_name");
	close_event(json, "name",
		    track->owner.thread
			    ?: track->owner.tid ? "unnamed"
						: "all threads");
	tree_build(&tree, &track->rec, NULL);
	vec_push(&starts, 0);
	for (struct node node = tree.root; tree_next(&tree, &node, true);) {
		uint64_t start = starts.items[node.depth - 1],
			 end = add_saturating(start, node.total[SIDE_NOW]);

		starts.items[node.depth - 1] = end;
		starts.count = node.depth;
		vec_push(&starts, start);
		put_slice(json, track, profile_function(&tree.profile, node.function), start, end);
	}
	vec_free(&starts);
	tree_free(&tree);
}

static void write_perfetto(FILE *out, const struct recording *rec,
			   const struct render_options *options)
{
	track_list tracks = tracks_split(rec);
	struct json json = { .out = out };
	char *title = summary_line(rec);

	(void)options;
	json_open(&json, NULL, '{');
	json_open(&json, "traceEvents", '[');
	vec_each(track, &tracks)
		put_track(&json, track);
	json_close(&json, ']');
	json_text(&json, "vmscope", title);
	json_close(&json, '}');
	free(title);
	tracks_free(&tracks);
}

const struct format format_perfetto = {
	.name = "perfetto",
	.extensions = { ".perfetto", ".perfetto.json", ".pftrace" },
	.only = 1 << COMMAND_STACKS,
	.write = write_perfetto,
};
