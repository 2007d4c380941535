/* pprof's gzipped protocol buffer. Messages that follow each other read as one, so each sample,
 * location and function is written by itself, and a large profile takes little memory. */
#include <string.h>

#include "base/clock.h"
#include "output/gzip.h"
#include "output/profile.h"
#include "output/summary.h"
#include "output/format.h"
#include "pprof.pb-c.h"

#define MAPPING_ID 1
#define MOST_LABELS 4

struct pprof {
	FILE *out;
	const struct recording *rec;
	struct profile profile;
	struct interner texts;
	VEC(char *) strings;
	VEC(uint8_t) packed;
	uint64_t period_ns; /* of time for each sample, or 0 */
};

static void put_part(struct pprof *pprof, Pprof__Profile part)
{
	part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
	pprof->packed.items = vec_reserve(pprof->packed.items, &pprof->packed.capacity,
					  pprof__profile__get_packed_size(&part), 1);
	fwrite(pprof->packed.items, 1, pprof__profile__pack(&part, pprof->packed.items),
	       pprof->out);
}

static int64_t string_index(struct pprof *pprof, const char *text)
{
	size_t size = text ? strlen(text) + 1 : 1;
	char *entry = intern_entry(&pprof->texts, text ?: "", size, size + sizeof(int64_t));
	int64_t index = (int64_t)pprof->strings.count;

	/* Each text is followed by its index. */
	if (pprof->texts.count > pprof->strings.count) {
		memcpy(entry + size, &index, sizeof(index));
		vec_push(&pprof->strings, entry);
	}
	memcpy(&index, entry + size, sizeof(index));
	return index;
}

static void put_measure(struct pprof *pprof, const char *name, const char *unit, uint64_t period)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT, *one = &measure;

	measure.name = string_index(pprof, name);
	measure.unit = string_index(pprof, unit);
	put_part(pprof, (Pprof__Profile){ .n_measures = 1,
					  .measures = &one,
					  .period_measure = period ? one : NULL,
					  .period = period });
}

static int64_t clamp(unsigned __int128 value)
{
	return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

static void put_head(struct pprof *pprof)
{
	const struct recording *rec = pprof->rec;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *one = &mapping;
	fact_list facts = summary_facts(rec);

	string_index(pprof, "");
	put_measure(pprof, unit_names[rec->unit], "count", !pprof->period_ns);
	if (rec->command == COMMAND_CALLS)
		put_measure(pprof, "time", "nanoseconds", 0);
	else if (pprof->period_ns)
		put_measure(pprof, "cpu", "nanoseconds", rec->wall ? 0 : pprof->period_ns);
	if (pprof->period_ns && rec->wall)
		put_measure(pprof, "wall", "nanoseconds", pprof->period_ns);
	/* Without a mapping that has its functions, pprof looks for a binary to name them from. */
	mapping.id = MAPPING_ID;
	mapping.file = string_index(pprof, rec->target.vm);
	mapping.has_functions = true;
	put_part(pprof, (Pprof__Profile){ .n_mappings = 1,
					  .mappings = &one,
					  .time_ns = clamp(rec->start_unix_ns),
					  .duration_ns = clamp(rec->seconds * 1e9) });
	vec_each(fact, &facts) {
		char *comment = xasprintf("%s: %s", fact->label, fact->text);
		int64_t index = string_index(pprof, comment);

		put_part(pprof, (Pprof__Profile){ .n_comments = 1, .comments = &index });
		free(comment);
	}
	facts_free(&facts);
}

struct labels {
	Pprof__Label all[MOST_LABELS], *pointers[MOST_LABELS];
	size_t count;
};

static void add_label(struct pprof *pprof, struct labels *labels, const char *name,
		      const char *text)
{
	Pprof__Label *label = &labels->all[labels->count];

	if (!text)
		return;
	*label = (Pprof__Label)PPROF__LABEL__INIT;
	label->name = string_index(pprof, name);
	label->text = string_index(pprof, text);
	labels->pointers[labels->count++] = label;
}

/* A PID is a text too: continuous profilers select by texts only. */
static void label_sample(struct pprof *pprof, const struct row_key *key, struct labels *labels)
{
	const struct traced_process *process = recording_process(pprof->rec, key->pid);
	char pid[16];

	if (key->pid)
		snprintf(pid, sizeof(pid), "%d", key->pid);
	add_label(pprof, labels, "pid", key->pid ? pid : NULL);
	add_label(pprof, labels, "thread", key->thread);
	add_label(pprof, labels, "vm", process ? process->vm : NULL);
	add_label(pprof, labels, "service", process ? process->service : NULL);
}

static void put_sample(struct pprof *pprof, const struct row *row)
{
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *one = &sample;
	bool calls = pprof->rec->command == COMMAND_CALLS;
	int64_t time = clamp(calls ? row->value.self_ns
				   : (unsigned __int128)row->value.count * pprof->period_ns);
	int64_t values[] = { clamp(row->value.count), is_waiting(row->key.activity) ? 0 : time,
			     time };
	struct labels labels = { 0 };

	rows_prefetch_stack(row->next);
	label_sample(pprof, &row->key, &labels);
	sample.labels = labels.pointers;
	sample.n_labels = labels.count;
	profile_walk(&pprof->profile, pprof->rec, &row->key);
	sample.locations = xcalloc(pprof->profile.path.count, sizeof(*sample.locations));
	vec_each(location, &pprof->profile.path)
		sample.locations[sample.n_locations++] = *location + 1;
	sample.values = values;
	sample.n_values = calls || pprof->period_ns ? 2 + pprof->rec->wall : 1;
	put_part(pprof, (Pprof__Profile){ .n_samples = 1, .samples = &one });
	free(sample.locations);
}

static void put_location(struct pprof *pprof, size_t number)
{
	Pprof__Location location = PPROF__LOCATION__INIT, *one = &location;
	Pprof__Line line = PPROF__LINE__INIT, *one_line = &line;

	line.function = pprof->profile.function_of.items[number] + 1;
	line.number = profile_location(&pprof->profile, number)->line;
	location.id = number + 1;
	location.mapping = MAPPING_ID;
	location.n_lines = 1;
	location.lines = &one_line;
	put_part(pprof, (Pprof__Profile){ .n_locations = 1, .locations = &one });
}

/* pprof's reports add up functions by name alone. */
static void put_function(struct pprof *pprof, size_t number, const char *name)
{
	const struct frame *frame = profile_function(&pprof->profile, number);
	Pprof__Function function = PPROF__FUNCTION__INIT, *one = &function;

	function.id = number + 1;
	function.name = string_index(pprof, name);
	function.file = string_index(pprof, frame->file);
	function.first_line = frame->line;
	put_part(pprof, (Pprof__Profile){ .n_functions = 1, .functions = &one });
}

static void write_pprof(FILE *out, const struct recording *rec,
			const struct render_options *options)
{
	struct pprof pprof = {
		.out = gzip_stream(out),
		.rec = rec,
		.period_ns = rec->unit == UNIT_SAMPLES && rec->rate ? NS_PER_SECOND / rec->rate : 0,
	};
	const char **names;

	(void)options;
	put_head(&pprof);
	rows_each(row, profile_rows(rec))
		put_sample(&pprof, row);
	for (size_t i = 0; i < pprof.profile.locations.pointers.count; i++)
		put_location(&pprof, i);
	names = functions_name(&pprof.profile.functions, rec->symbols, xstrdup);
	for (size_t i = 0; i < pprof.profile.functions.pointers.count; i++)
		put_function(&pprof, i, names[i]);
	free(names);
	put_part(&pprof, (Pprof__Profile){ .n_strings = pprof.strings.count,
					   .strings = pprof.strings.items });
	fclose(pprof.out);
	vec_free(&pprof.strings);
	vec_free(&pprof.packed);
	interner_free(&pprof.texts);
	profile_free(&pprof.profile);
}

const struct format format_pprof = {
	.name = "pprof",
	.extensions = { ".pprof", ".pb" },
	.paths = true,
	.binary = true,
	.write = write_pprof,
};
