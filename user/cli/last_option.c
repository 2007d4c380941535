#include "cli/last_option.h"

#include <ctype.h>

#define MAX_LAST 1000000

size_t parse_last(struct argp_state *state, const char *text)
{
	const char *next = state->next < state->argc ? state->argv[state->next] : "";

	if (!text && isdigit((unsigned char)next[*next == '-']))
		text = state->argv[state->next++];
	return text ? parse_integer(state, "--last", text, 1, MAX_LAST) : DEFAULT_LAST;
}
