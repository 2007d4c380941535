#include "output/formats/marshal.h"

#include <string.h>

#define FIXNUM_LIMIT (1U << 30)

/* A type byte and a number. Up to 122 takes one byte; more is a byte count, then those bytes. */
static void put_tagged(FILE *out, char tag, uint32_t value)
{
	putc_unlocked(tag, out);
	if (value < 123) {
		putc_unlocked(value ? value + 5 : 0, out);
		return;
	}
	putc_unlocked(4 - __builtin_clz(value) / 8, out);
	for (; value; value >>= 8)
		putc_unlocked(value & 0xff, out);
}

static void put_bytes(FILE *out, char tag, const char *text)
{
	put_tagged(out, tag, strlen(text));
	fputs(text, out);
}

void marshal_nil(FILE *out)
{
	putc_unlocked('0', out);
}

void marshal_integer(FILE *out, uint64_t value)
{
	if (value < FIXNUM_LIMIT) {
		put_tagged(out, 'i', value);
		return;
	}
	/* A bignum: its sign, and its length in 16-bit words. */
	putc_unlocked('l', out);
	put_tagged(out, '+', sizeof(value) / 2);
	for (size_t i = 0; i < sizeof(value); i++)
		putc_unlocked(value >> 8 * i & 0xff, out);
}

void marshal_float(FILE *out, const char *digits)
{
	put_bytes(out, 'f', digits);
}

void marshal_symbol(FILE *out, const char *name)
{
	put_bytes(out, ':', name);
}

/* The encoding is an instance variable: E = true. */
void marshal_string(FILE *out, const char *utf8)
{
	putc_unlocked('I', out);
	put_bytes(out, '"', utf8);
	fputs("\x06:\x06"
	      "ET",
	      out);
}

void marshal_array(FILE *out, size_t items)
{
	put_tagged(out, '[', items);
}

void marshal_hash(FILE *out, size_t pairs)
{
	put_tagged(out, '{', pairs);
}
