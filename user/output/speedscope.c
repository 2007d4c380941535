/* speedscope's own JSON, as one "sampled" profile. */
#include <inttypes.h>

#include "output/json.h"
#include "output/profile.h"
#include "output/summary.h"
#include "output/writers.h"

static void put_samples(FILE *out, const struct recording *rec, struct profile *profile)
{
	const struct rows *rows = profile_rows(rec);
	const struct row **sorted = rows_sorted(rows);
	struct row all = { .value = rows_total(rows) };

	fprintf(out,
		", \"unit\": \"%s\", \"startValue\": 0, \"endValue\": %" PRIu64 ",\n\"samples\": [",
		rec->command == COMMAND_CALLS ? "nanoseconds" : "none", profile_weight(rec, &all));
	for (size_t i = 0; i < rows_count(rows); i++) {
		profile_walk(profile, rec, &sorted[i]->key);
		fputs(i ? ",\n[" : "[", out);
		for (size_t at = profile->path.count; at--;)
			fprintf(out, "%u%c", profile->function_of.items[profile->path.items[at]],
				at ? ',' : ']');
	}
	fputs("],\n\"weights\": [", out);
	for (size_t i = 0; i < rows_count(rows); i++)
		fprintf(out, "%s%" PRIu64, i ? "," : "", profile_weight(rec, sorted[i]));
	fputc(']', out);
	free(sorted);
}

void write_speedscope(FILE *out, const struct recording *rec, const struct render_options *options)
{
	struct profile profile = { .identity = BY_DEFINITION };
	char *name = summary_line(rec);

	(void)options;
	fputs("{\"$schema\": \"https://www.speedscope.app/file-format-schema.json\"", out);
	put_json_text(out, ", \"exporter\": ", "vmscope " VMSCOPE_VERSION);
	put_json_text(out, ", \"name\": ", name);
	put_json_text(out, ",\n\"profiles\": [{\"type\": \"sampled\", \"name\": ", name);
	put_samples(out, rec, &profile);
	fputs("}],\n\"shared\": {\"frames\": [", out);
	for (size_t i = 0; i < profile.functions.pointers.count; i++) {
		const struct frame *function = profile_function(&profile, i);

		put_json_text(out, i ? ",\n{\"name\": " : "{\"name\": ", function->name);
		if (function->file)
			put_json_text(out, ", \"file\": ", function->file);
		if (function->line)
			fprintf(out, ", \"line\": %u", function->line);
		fputc('}', out);
	}
	fputs("]}}\n", out);
	free(name);
	profile_free(&profile);
}
