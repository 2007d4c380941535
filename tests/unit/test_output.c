/* Properties of the saved recording: it reads back as it was, and no damage to it does harm. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "output/format.h"
#include "output/saved/load.h"
#include "unit.h"

static const char *const format_names[] = { "text", "counts", "json",	    "folded",	"svg",
					    "html", "pprof",  "speedscope", "stackprof" };

static const char *random_text(struct symbols *symbols, uint64_t *seed)
{
	static const char *const pieces[] = { "a", "b",	 "\"",	 "\\", "\n", "\033",
					      "é", "函", "\xff", ";",  "</", " " };
	char text[64], *end = text;

	for (int count = 1 + next_random(seed) % 12; count--;)
		end = stpcpy(end, pieces[next_random(seed) % ARRAY_SIZE(pieces)]);
	return symbols_text(symbols, text);
}

static uint64_t random_number(uint64_t *seed)
{
	uint64_t number = next_random(seed);

	return number >> number % 64;
}

static const struct frame *random_frame(struct symbols *symbols, uint64_t *seed)
{
	struct frame frame = { .name = random_text(symbols, seed) };

	frame.file = next_random(seed) % 4 ? random_text(symbols, seed) : NULL;
	frame.line = random_number(seed);
	frame.variant = next_random(seed) % 4 ? NULL : random_text(symbols, seed);
	frame.builtin = next_random(seed) % 4 == 0;
	return symbols_frame(symbols, frame);
}

static void add_random_row(struct recording *rec, uint64_t *seed)
{
	struct row_key key = { .pid = next_random(seed) % 3 };
	struct row_value value = { .count = random_number(seed) };
	bool stacked = rec->command == COMMAND_EXITS || rec->command == COMMAND_STACKS;

	if (rec->command == COMMAND_OPS || rec->command == COMMAND_EXITS)
		key.op = random_text(rec->symbols, seed);
	if (rec->command == COMMAND_EXITS && next_random(seed) % 2)
		key.reason = key.native = random_text(rec->symbols, seed);
	if (rec->command == COMMAND_CALLS || rec->by_function)
		key.function = random_frame(rec->symbols, seed);
	if (rec->command == COMMAND_CALLS)
		value.self_ns = value.total_ns = random_number(seed);
	if (rec->pairs)
		key.next = random_text(rec->symbols, seed);
	for (int depth = stacked ? next_random(seed) % 5 : 0; depth--;)
		key.stack = symbols_stack(rec->symbols,
					  symbols_frame_at(rec->symbols,
							   random_frame(rec->symbols, seed), 9,
							   next_random(seed) % 3),
					  key.stack);
	key.truncated = stacked && next_random(seed) % 4 == 0;
	rows_add(&rec->rows, &key, value);
}

static void random_recording(struct recording *rec, struct symbols *symbols, uint64_t *seed,
			     int rows)
{
	recording_init(rec, symbols, next_random(seed) % COMMAND_TRACE);
	rec->by_function = rec->command == COMMAND_OPS && next_random(seed) % 2;
	rec->pairs = rec->command == COMMAND_OPS && next_random(seed) % 2;
	recording_lose(rec, "map_full", random_number(seed));
	recording_warn(rec, "%s", random_text(symbols, seed));
	while (rows--)
		add_random_row(rec, seed);
}

/* The bytes, to be freed; NULL if the format cannot show the recording. */
static char *render(const struct recording *rec, const char *name, struct render_options options,
		    size_t *size)
{
	struct error err;
	const struct format *format = format_choose(name, NULL, rec->command, &err);
	char *bytes = NULL;

	if (format) {
		FILE *out = open_memstream(&bytes, size);

		format->write(out, rec, &options);
		fclose(out);
	}
	return bytes;
}

static int load(struct recording *rec, struct symbols *symbols, const char *bytes, size_t size,
		struct error *err)
{
	int fd = memfd_create("recording", 0), status;
	char *path = xasprintf("/proc/self/fd/%d", fd);

	ck_assert_int_eq(write(fd, bytes, size), size);
	status = recordings_load(rec, symbols, &path, 1, err);
	free(path);
	close(fd);
	return status < 0 ? status : 0;
}

/* Up to 2,000 rows, so that values straddle the reader's buffers. */
START_TEST(a_recording_reads_back_as_it_was)
{
	for (uint64_t round = 0, seed = 1; round < 60; round++) {
		struct symbols symbols = { 0 };
		struct recording rec, again;
		struct error err;
		size_t size = 0;
		char *json;

		random_recording(&rec, &symbols, &seed, round % 10 ? round : 2000);
		json = render(&rec, "json", (struct render_options){ .interval = round % 2 },
			      &size);
		ck_assert_msg(!load(&again, &symbols, json, size, &err), "%s", err.message);
		ck_assert_uint_eq(rows_count(&again.rows), rows_count(&rec.rows));
		ck_assert_uint_eq(recording_lost(&again), recording_lost(&rec));
		rows_each(row, &rec.rows) {
			const struct row *twin = rows_find(&again.rows, &row->key);

			ck_assert(twin && !memcmp(&twin->value, &row->value, sizeof(row->value)));
		}
		free(json);
		recording_free(&rec);
		recording_free(&again);
		symbols_free(&symbols);
	}
}
END_TEST

START_TEST(a_cut_anywhere_is_called_a_cut)
{
	struct symbols symbols = { 0 };
	struct recording rec;
	uint64_t seed = 2;
	size_t size = 0;
	char *json;

	random_recording(&rec, &symbols, &seed, 6);
	json = render(&rec, "json", (struct render_options){ 0 }, &size);
	recording_free(&rec);
	for (size_t length = 1; length < size - 1; length++) {
		struct error err;

		ck_assert_int_lt(load(&rec, &symbols, json, length, &err), 0);
		ck_assert_msg(strstr(err.message, "cut short"), "at %zu: %s", length, err.message);
		recording_free(&rec);
	}
	free(json);
	symbols_free(&symbols);
}
END_TEST

START_TEST(a_damaged_recording_is_refused_or_renders_in_every_format)
{
	static const char damage[] = "0919-.e\"\\{}[],:n \0\xff";
	int accepted = 0, refused = 0;

	for (uint64_t round = 0, seed = 3; round < 1500; round++) {
		struct symbols symbols = { 0 };
		struct recording rec, damaged;
		struct error err = { 0 };
		size_t size = 0, at;
		char *json;

		random_recording(&rec, &symbols, &seed, 4);
		json = render(&rec, "json", (struct render_options){ 0 }, &size);
		at = next_random(&seed) % strlen(json);
		json[at] = damage[next_random(&seed) % (sizeof(damage) - 1)];
		if (load(&damaged, &symbols, json, size, &err)) {
			refused += err.message[0] != '\0';
		} else {
			struct render_options options = {
				.columns = round % 100,
				.interval = round % 2,
				.base = round % 3 || rec.command != damaged.command ? NULL : &rec,
			};

			for (size_t i = 0; i < ARRAY_SIZE(format_names); i++)
				free(render(&damaged, format_names[i], options, &size));
			accepted++;
		}
		free(json);
		recording_free(&rec);
		recording_free(&damaged);
		symbols_free(&symbols);
	}
	ck_assert(accepted > 100 && refused > 100 && accepted + refused == 1500);
}
END_TEST

START_TEST(an_interval_shows_rates_of_the_covered_time_and_takes_one_line_of_json)
{
	struct render_options interval = { .interval = true };
	struct symbols symbols = { 0 };
	struct recording rec;
	char *text, *json;
	size_t size = 0;

	recording_init(&rec, &symbols, COMMAND_EXITS);
	rec.seconds = 1;
	rec.covered_seconds = 0.25;
	rows_add(&rec.rows, &(struct row_key){ .op = symbols_text(&symbols, "send") },
		 (struct row_value){ .count = 1000 });
	text = render(&rec, "text", interval, &size);
	json = render(&rec, "json", interval, &size);
	ck_assert(strstr(text, "per second") && strstr(text, " 4,000 "));
	ck_assert_ptr_eq(strchr(json, '\n'), json + size - 1);
	free(text);
	free(json);
	recording_free(&rec);
	symbols_free(&symbols);
}
END_TEST

UNIT_MAIN(a_recording_reads_back_as_it_was, a_cut_anywhere_is_called_a_cut,
	  a_damaged_recording_is_refused_or_renders_in_every_format,
	  an_interval_shows_rates_of_the_covered_time_and_takes_one_line_of_json)
