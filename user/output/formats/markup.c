#include "output/formats/markup.h"

#include <string.h>

#include "base/text.h"

void put_markup(FILE *out, const char *before, const char *text)
{
	char *printable = text_printable(text);

	fputs(before, out);
	for (const char *at = printable; *at; at++) {
		if (strchr("<>&\"'", *at)) {
			fprintf(out, "&#%d;", *at);
		} else if (!strncmp(at, "\uFFFE", 3) || !strncmp(at, "\uFFFF", 3)) {
			/* Valid UTF-8, but XML forbids them. */
			fputs(at[2] & 1 ? "\\uffff" : "\\ufffe", out);
			at += 2;
		} else {
			fputc(*at, out);
		}
	}
	free(printable);
}
