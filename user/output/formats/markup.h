/* What the SVG and the page share. */
#pragma once

#include "output/format.h"

/* Defines `name` as the text of a file in web/. mk/output.mk rebuilds the user when it changes. */
#define WEB_FILE(name, file)                                       \
	__asm__(".pushsection .rodata\n.globl " #name "\n" #name   \
		": .incbin \"user/output/formats/web/" file "\"\n" \
		".byte 0\n.popsection");                           \
	extern const char(name)[] __attribute__((visibility("hidden")))

/* Writes `before` as it is, then `text` as one printable line in which nothing is markup. */
void put_markup(FILE *out, const char *before, const char *text);

/* The flame graph, as an <svg> element. One that stands `alone`, not in a page, has the summary. */
void put_flame_graph(FILE *out, const struct recording *rec, const struct recording *base,
		     bool alone);
