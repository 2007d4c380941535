/* An argument is [-]SIZE[f]@OPERAND, with the operand as the CPU's assembler spells it. */
#include "arch/usdt_args.h"

#include <errno.h>

#include "arch/usdt_parser.h"
#include "elf/arch/arch.h"

#define MAX_ARGUMENT 1024

/* The oldest notes give no size; the argument is then a long. */
static bool take_size(struct parser *parser)
{
	const char *size = parser->next + (*parser->next == '-');
	size_t digits = strspn(size, "0123456789");

	if (digits && !strncmp(size + digits, "f@", 2))
		return refuse(parser, "it is a floating-point number");
	if (!digits || size[digits] != '@') {
		parser->operand->size = sizeof(uint64_t);
		return true;
	}
	if (digits > 1 || !strchr("1248", *size))
		return refuse(parser, "its size is not 1, 2, 4 or 8 bytes");
	parser->operand->is_signed = size != parser->next;
	parser->operand->size = *size - '0';
	parser->next = size + 2;
	return true;
}

/* Moves to the next argument, and gives its length. Blanks within brackets do not end one. */
static size_t next_argument(const char **text)
{
	size_t length = 0;
	bool inside = false;

	*text += strspn(*text, " \t");
	for (; (*text)[length] && (inside || !strchr(" \t", (*text)[length])); length++)
		if (strchr("()[]", (*text)[length]))
			inside = strchr("([", (*text)[length]);
	return length;
}

int usdt_argument_parse(const char *arguments, unsigned number, struct binary *bin,
			struct usdt_operand *operand, struct error *err)
{
	char text[MAX_ARGUMENT] = "", *end = text;
	struct parser parser = { .next = text, .bin = bin, .operand = operand };
	size_t length = next_argument(&arguments);
	unsigned skipped = 0;

	for (; skipped < number && length; skipped++) {
		arguments += length;
		length = next_argument(&arguments);
	}
	if (!length)
		return fail(err, -EINVAL, "there is no arg%u: the probe has %u argument%s", number,
			    skipped, skipped == 1 ? "" : "s");
	if (length >= sizeof(text))
		return fail(err, -EINVAL, "arg%u is longer than %d bytes", number,
			    MAX_ARGUMENT - 1);
	for (size_t i = 0; i < length; i++)
		if (!strchr(" \t", arguments[i]))
			*end++ = arguments[i];
	memset(operand, 0, sizeof(*operand));
	if (take_size(&parser) && usdt_take_operand(&parser) && !*parser.next)
		return 0;
	return fail(err, -EINVAL, "cannot read arg%u, '%.200s': %s", number, text,
		    parser.problem ?: "it is no " MACHINE_NAME " operand that vmscope knows");
}
