#include "cli/output_options.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "output/outfile.h"

#define DEFAULT_LAST 1024
#define MAX_LAST 1000000

error_t parse_output_option(int key, char *text, struct argp_state *state,
			    struct output_options *output)
{
	struct stat status;

	switch (key) {
	case 'd':
		output->duration = parse_real(state, "-d", text, 0.001, 1e9);
		return 0;
	case 'o':
		output->path = strcmp(text, "-") != 0 ? text : NULL;
		return 0;
	case KEY_SOURCE_DIR:
		if (stat(text, &status) || !S_ISDIR(status.st_mode))
			argp_error(state, "--source-dir takes a directory, and '%s' is none", text);
		vec_push(&output->source_folders, text);
		return 0;
	case KEY_FORMAT:
		output->format_name = text;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

bool wants_json(struct argp_state *state, const struct output_options *output)
{
	const char *name = output->format_name;

	if (name && strcasecmp(name, "text") != 0 && strcasecmp(name, "json") != 0)
		argp_error(state, "--format takes text or json here, not '%s'", name);
	return name ? !strcasecmp(name, "json") : outfile_has_extension(output->path, ".json");
}

size_t parse_last(struct argp_state *state, const char *text)
{
	const char *next = state->next < state->argc ? state->argv[state->next] : "";

	if (!text && isdigit((unsigned char)next[*next == '-']))
		text = state->argv[state->next++];
	return text ? parse_integer(state, "--last", text, 1, MAX_LAST) : DEFAULT_LAST;
}
