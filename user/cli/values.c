/* The values of options: numbers, sizes and spans of time. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "cli/command.h"

#define MOST_BYTES 1e15

struct suffix {
	const char *text;
	double factor;
};

double parse_real(struct argp_state *state, const char *option, const char *text, double least,
		  double most)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !(value >= least && value <= most))
		argp_error(state, "%s takes a number from %g to %g, not '%s'", option, least, most,
			   text);
	return value;
}

long parse_integer(struct argp_state *state, const char *option, const char *text, long least,
		   long most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < least || value > most)
		argp_error(state, "%s takes a whole number from %ld to %ld, not '%s'", option,
			   least, most, text);
	return value;
}

/* Negative if it is no number with one of the suffixes, whose list ends with zeros. */
static double scaled(const char *text, const struct suffix *suffix)
{
	char *end;
	double value = strtod(text, &end);

	while (suffix->text && strcasecmp(suffix->text, end + (*end == ' ')) != 0)
		suffix++;
	return end != text && suffix->text ? value * suffix->factor : -1;
}

uint64_t parse_size(struct argp_state *state, const char *option, const char *text, uint64_t least)
{
	static const struct suffix suffixes[] = {
		{ "K", 1 << 10 },
		{ "KB", 1 << 10 },
		{ "Ki", 1 << 10 },
		{ "KiB", 1 << 10 },
		{ "M", 1 << 20 },
		{ "MB", 1 << 20 },
		{ "Mi", 1 << 20 },
		{ "MiB", 1 << 20 },
		{ "G", 1 << 30 },
		{ "GB", 1 << 30 },
		{ "Gi", 1 << 30 },
		{ "GiB", 1 << 30 },
		{ 0 },
	};
	double bytes = scaled(text, suffixes);

	if (!(bytes >= (double)least && bytes <= MOST_BYTES))
		argp_error(state, "%s takes a size with K, M or G, from %" PRIu64 "%s, not '%s'",
			   option, least >> (least >> 20 ? 20 : 10), least >> 20 ? "M" : "K", text);
	return (uint64_t)bytes;
}

double parse_span(struct argp_state *state, const char *option, const char *text, double least,
		  double most)
{
	static const struct suffix suffixes[] = { { "", 1 },	 { "s", 1 },	{ "m", 60 },
						  { "min", 60 }, { "h", 3600 }, { 0 } };
	double seconds = scaled(text, suffixes);

	if (!(seconds >= least && seconds <= most))
		argp_error(state,
			   "%s takes a time such as 30s, 10m or 1h, from %gs to %gh, not '%s'",
			   option, least, most / 3600, text);
	return seconds;
}
