#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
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

static const char *shortage_cure(int number)
{
	switch (abs(number)) {
	case EMFILE:
		return "raise vmscope's limit on open files: ulimit -n, or LimitNOFILE= in a unit";
	case ENFILE:
		return "the machine has run out of open files: close some, or raise fs.file-max";
	case ENOMEM:
		return MEMORY_CURE;
	default:
		return NULL;
	}
}

bool error_is_shortage(int number)
{
	return shortage_cure(number);
}

void error_set_system(struct error *err, int number, const char *format, ...)
{
	char what[sizeof(err->message) - 64]; /* a long path must not push the cause out */
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	error_set(err, "%s: %s", what, strerror(abs(number)));
	error_hint(err, "%s", shortage_cure(number) ?: "");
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
