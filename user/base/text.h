/* Turns a target's bytes into text. Everything here reads UTF-8, whatever the user's locale. */
#pragma once

#include <stddef.h>

/* Selects UTF-8 for the C library. Call once, first. */
void text_init(void);

/* Valid UTF-8, to be freed: a NUL, or a byte that is not part of a character, becomes \xNN. */
char *text_from_bytes(const void *bytes, size_t size);

/* One line that is safe on a terminal, to be freed: control characters and marks that reorder text
 * become \n, \t, \xNN or \uNNNN. */
char *text_printable(const char *text);

/* The terminal columns that printable text takes. */
size_t text_width(const char *text);

/* The number of leading bytes of printable text that fit in `columns`. */
size_t text_fit(const char *text, size_t columns);
