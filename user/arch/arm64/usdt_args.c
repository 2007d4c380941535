/* A USDT argument's operand:
 *
 *	REGISTER | [#]NUMBER | "[" REGISTER [, [#]NUMBER | , REGISTER [, lsl [#]SHIFT]] "]" */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "arch/usdt_parser.h"

#define MOST_SHIFT 3

static bool take_number(struct parser *parser, __u64 *number)
{
	bool negative;
	char *end;

	take(parser, "#");
	negative = take(parser, "-");
	if (!isdigit((unsigned char)*parser->next))
		return *parser->next == ':' && refuse(parser, "it names a symbol");
	errno = 0;
	*number = strtoull(parser->next, &end, 0);
	*number = negative ? -*number : *number;
	parser->next = end;
	return !errno;
}

static bool starts_register(const struct parser *parser)
{
	return isalpha((unsigned char)*parser->next);
}

static bool take_register(struct parser *parser, __u8 *reg, bool is_address)
{
	unsigned long number;
	char *end;

	if (take(parser, "sp")) {
		*reg = USDT_SP;
		return true;
	}
	if (is_address && *parser->next == 'w')
		return refuse(parser, "its address is not 64 bits wide");
	if (!take(parser, "x") && !take(parser, "w"))
		return refuse(parser, "it uses a register that BPF cannot read");
	if (take(parser, "zr"))
		return true;
	if (!isdigit((unsigned char)*parser->next))
		return false;
	number = strtoul(parser->next, &end, 10);
	parser->next = end;
	*reg = USDT_X0 + number;
	return number <= USDT_X30 - USDT_X0;
}

static bool take_index(struct parser *parser)
{
	__u64 shift = 0;

	if (!take_register(parser, &parser->operand->index, true) ||
	    (take(parser, ",lsl") && !take_number(parser, &shift)))
		return false;
	parser->operand->scale = shift;
	return shift <= MOST_SHIFT;
}

bool usdt_take_operand(struct parser *parser)
{
	struct usdt_operand *operand = parser->operand;

	operand->memory = take(parser, "[");
	if (!operand->memory)
		return starts_register(parser) ? take_register(parser, &operand->base, false)
					       : take_number(parser, &operand->displacement);
	if (!take_register(parser, &operand->base, true))
		return false;
	if (take(parser, ",") &&
	    !(starts_register(parser) ? take_index(parser)
				      : take_number(parser, &operand->displacement)))
		return false;
	return take(parser, "]");
}
