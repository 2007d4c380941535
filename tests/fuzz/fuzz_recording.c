/* The input is a saved recording. One that loads is written in a format that its size picks, and
 * its JSON must load again. */
#include "output/format.h"
#include "output/saved/load.h"
#include "tests/fuzz/input.h"

static int load(struct recording *rec, struct symbols *symbols, const void *bytes, size_t size,
		struct error *err)
{
	int fd = input_file(bytes, size);
	char *path = xasprintf("/proc/self/fd/%d", fd);
	int code = recordings_load(rec, symbols, &path, 1, err);

	free(path);
	close(fd);
	return code < 0 ? code : 0;
}

static void render(const struct recording *rec, const char *name, struct render_options options)
{
	struct error err;
	const struct format *format = format_choose(name, NULL, rec->command, &err);
	struct recording again;
	char *text;
	size_t size;
	FILE *out;

	if (!format)
		return;
	options.base = format->diff ? options.base : NULL;
	out = open_memstream(&text, &size);
	format->write(out, rec, &options);
	fclose(out);
	if (!strcmp(name, "json")) {
		if (load(&again, rec->symbols, text, size, &err)) {
			error_print(&err);
			abort();
		}
		recording_free(&again);
	}
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const char *const formats[] = { "text", "counts", "json",       "folded",   "svg",
					       "html", "pprof",	 "speedscope", "stackprof" };
	struct symbols symbols = { 0 };
	struct recording rec;
	struct error err;

	if (!load(&rec, &symbols, bytes, size, &err))
		render(&rec, formats[size % ARRAY_SIZE(formats)],
		       (struct render_options){ .columns = size % 101,
						.interval = size % 5 == 0,
						.base = size % 2 ? &rec : NULL });
	recording_free(&rec);
	symbols_free(&symbols);
	return 0;
}
