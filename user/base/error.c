#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

void error_set(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	err->hint[0] = '\0';
}

void error_hint(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->hint, sizeof(err->hint), format, args);
	va_end(args);
}

static void print_line(const char *prefix, const char *text)
{
	char *printable = text_printable(text);

	fprintf(stderr, "%s: %s\n", prefix, printable);
	free(printable);
}

void error_print(const struct error *err)
{
	print_line("vmscope", err->message);
	if (err->hint[0])
		print_line("hint", err->hint);
}

void log_line(const char *format, ...)
{
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	print_line("vmscope", line);
}
