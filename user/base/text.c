#include "base/text.h"

#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/mem.h"

void text_init(void)
{
	setlocale(LC_CTYPE, "C.UTF-8");
}

/* The length of the character at `bytes`, or 0 if there is none. */
static size_t decode(const char *bytes, size_t size, wchar_t *c)
{
	mbstate_t state = { 0 };
	size_t length;

	*c = (unsigned char)*bytes;
	if (*c < 0x80)
		return *c != 0;
	length = mbrtowc(c, bytes, size, &state);
	return length <= 4 && *c <= 0x10ffff ? length : 0;
}

static bool is_control(wchar_t c)
{
	return iswcntrl(c) || (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static char *escape(const char *bytes, size_t size, bool controls)
{
	char *text = xcalloc(size + 1, sizeof("\\xNN") - 1), *end = text;

	while (size) {
		wchar_t c;
		size_t length = decode(bytes, size, &c);

		if (!length) {
			end += sprintf(end, "\\x%02x", (unsigned char)*bytes);
			length = 1;
		} else if (!controls || !is_control(c)) {
			end = mempcpy(end, bytes, length);
		} else if (c == '\n' || c == '\t') {
			end += sprintf(end, "\\%c", c == '\n' ? 'n' : 't');
		} else {
			end += sprintf(end, c < 0x80 ? "\\x%02x" : "\\u%04x", (unsigned)c);
		}
		bytes += length;
		size -= length;
	}
	return text;
}

char *text_from_bytes(const void *bytes, size_t size)
{
	return escape(bytes, size, false);
}

char *text_printable(const char *text)
{
	return escape(text, strlen(text), true);
}

static size_t measure(const char *text, size_t columns, size_t *width)
{
	size_t size = strlen(text), used = 0;

	*width = 0;
	while (used < size) {
		wchar_t c;
		size_t length = decode(text + used, size - used, &c);
		int cells = length ? wcwidth(c) : 1;

		if (cells < 0)
			cells = 1;
		if (*width + cells > columns)
			break;
		*width += cells;
		used += length ? length : 1;
	}
	return used;
}

size_t text_width(const char *text)
{
	size_t width;

	measure(text, (size_t)-1, &width);
	return width;
}

size_t text_fit(const char *text, size_t columns)
{
	size_t width;

	return measure(text, columns, &width);
}
