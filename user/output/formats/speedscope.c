/* speedscope's own JSON, as a "sampled" profile, or one for each thread. */
#include "base/json.h"
#include "output/profile.h"
#include "output/summary.h"
#include "output/format.h"
#include "output/tracks.h"
#include "output/words.h"

static void put_samples(struct json *json, const struct recording *rec, struct profile *profile)
{
	const struct rows *rows = profile_rows(rec);
	const struct row **sorted = rows_sorted(rows);
	struct row all = { .value = rows_total(rows) };

	json_text(json, "unit", rec->command == COMMAND_CALLS ? "nanoseconds" : "none");
	json_whole(json, "startValue", 0);
	json_whole(json, "endValue", profile_weight(rec, &all));
	json_open(json, "samples", '[');
	for (size_t i = 0; i < rows_count(rows); i++) {
		rows_prefetch_sorted(sorted, i, rows_count(rows));
		profile_walk(profile, rec, &sorted[i]->key);
		json_break(json);
		json_open(json, NULL, '[');
		for (size_t at = profile->path.count; at--;)
			json_whole(json, NULL, profile->function_of.items[profile->path.items[at]]);
		json_close(json, ']');
	}
	json_close(json, ']');
	json_break(json);
	json_open(json, "weights", '[');
	for (size_t i = 0; i < rows_count(rows); i++)
		json_whole(json, NULL, profile_weight(rec, sorted[i]));
	json_close(json, ']');
	free(sorted);
}

static void put_frames(struct json *json, const struct profile *profile)
{
	json_open(json, "frames", '[');
	for (size_t i = 0; i < profile->functions.pointers.count; i++) {
		const struct frame *function = profile_function(profile, i);
		char *name = say_name(function);

		json_break(json);
		json_open(json, NULL, '{');
		json_text(json, "name", name);
		if (function->file)
			json_text(json, "file", function->file);
		if (function->line)
			json_whole(json, "line", function->line);
		json_close(json, '}');
		free(name);
	}
	json_close(json, ']');
}

static void write_speedscope(FILE *out, const struct recording *rec,
			     const struct render_options *options)
{
	struct profile profile = { 0 };
	struct json json = { .out = out };
	char *name = summary_line(rec);
	track_list tracks = tracks_split(rec);

	(void)options;
	json_open(&json, NULL, '{');
	json_text(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_text(&json, "exporter", "vmscope " VMSCOPE_VERSION);
	json_text(&json, "name", name);
	json_open(&json, "profiles", '[');
	vec_each(track, &tracks) {
		char *thread = say_thread(&track->owner);

		json_open(&json, NULL, '{');
		json_text(&json, "type", "sampled");
		json_text(&json, "name", track->owner.tid ? thread : name);
		put_samples(&json, &track->rec, &profile);
		json_close(&json, '}');
		free(thread);
	}
	json_close(&json, ']');
	json_open(&json, "shared", '{');
	put_frames(&json, &profile);
	json_close(&json, '}');
	json_close(&json, '}');
	free(name);
	tracks_free(&tracks);
	profile_free(&profile);
}

const struct format format_speedscope = {
	.name = "speedscope",
	.extensions = { ".speedscope", ".speedscope.json" },
	.paths = true,
	.write = write_speedscope,
};
