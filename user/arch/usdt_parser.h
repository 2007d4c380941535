/* What the reader of a USDT argument shares with the back end that reads its operand. */
#pragma once

#include <string.h>

#include "arch/usdt_args.h"

struct parser {
	const char *next;
	struct binary *bin;
	struct usdt_operand *operand;
	const char *problem; /* NULL for a mere syntax error */
	bool has_symbol, through_got;
};

static inline bool refuse(struct parser *parser, const char *problem)
{
	parser->problem = problem;
	return false;
}

static inline bool take(struct parser *parser, const char *text)
{
	if (strncmp(parser->next, text, strlen(text)) != 0)
		return false;
	parser->next += strlen(text);
	return true;
}

/* The text has no blanks. */
bool usdt_take_operand(struct parser *parser);
