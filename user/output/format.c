#include "output/format.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "output/causes.h"
#include "output/outfile.h"
#include "output/words.h"

static const struct format *const formats[] = {
#define FORMAT(name) &format_##name,
#include "output/list.h"
#undef FORMAT
};

char format_help[256];

static bool can_show(const struct format *format, enum command command)
{
	return !format->only || format->only & 1U << command;
}

static const struct format *by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcasecmp(formats[i]->name, name))
			return formats[i];
	return NULL;
}

/* The longest extension that fits wins: ".speedscope.json" beats ".json". */
static const struct format *by_extension(const char *path)
{
	const struct format *best = &format_text;
	size_t longest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (size_t j = 0; j < ARRAY_SIZE(formats[i]->extensions); j++) {
			const char *extension = formats[i]->extensions[j];

			if (extension && strlen(extension) > longest &&
			    outfile_has_extension(path, extension)) {
				best = formats[i];
				longest = strlen(extension);
			}
		}
	return best;
}

/* "a, b or c": the formats that can show a command, or all of them for COMMAND_COUNT. */
static void list_formats(char *names, enum command command)
{
	const char *last = NULL;
	char *end = names;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (command != COMMAND_COUNT && !can_show(formats[i], command))
			continue;
		if (last)
			end += sprintf(end, "%s%s", end == names ? "" : ", ", last);
		last = formats[i]->name;
	}
	sprintf(end, " or %s", last ?: "");
}

__attribute__((constructor)) static void write_help(void)
{
	list_formats(format_help, COMMAND_COUNT);
}

const struct format *format_choose(const char *name, const char *path, enum command command,
				   struct error *err)
{
	const struct format *format = name ? by_name(name) : by_extension(path);
	char names[sizeof(format_help)];

	if (format && can_show(format, command))
		return format;
	if (format)
		error_set(err, "the format %s cannot show `%s`", format->name,
			  command_names[command]);
	else
		error_set(err, "there is no format '%s' for `%s`", name, command_names[command]);
	list_formats(names, command);
	error_hint(err, "for `%s`, --format takes %s", command_names[command], names);
	return NULL;
}

struct render_options render_options_for(const char *path)
{
	const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
	struct winsize size = { 0 };

	if (!outfile_is_terminal(path))
		return (struct render_options){ 0 };
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return (struct render_options){
		.columns = size.ws_col,
		.color = !(no_color && *no_color) && terminal && strcmp(terminal, "dumb") != 0,
	};
}

static void log_causes(const struct recording *rec, const cause_list *causes, const char *fate)
{
	vec_each(cause, causes) {
		char *text = say_cause(rec, cause);

		log_line("note: %s %s", fate, text);
		free(text);
	}
}

void format_log_caveats(const struct recording *rec)
{
	if (rec->target.unverified)
		log_line("note: " UNVERIFIED_BUILD);
	vec_each(warning, &rec->warnings)
		log_line("note: %s", *warning);
	log_causes(rec, &rec->losses, "lost");
	log_causes(rec, &rec->cuts, "cut");
	if (rec->unit == UNIT_SAMPLES && rec->command == COMMAND_OPS)
		log_line("note: the counts are samples, which measure time");
}
