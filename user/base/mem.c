#include "base/mem.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

void out_of_memory(void)
{
	static bool leaving; /* what runs at exit may need memory too */

	if (__atomic_exchange_n(&leaving, true, __ATOMIC_RELAXED))
		_exit(1);
	fputs("vmscope: out of memory\nhint: " MEMORY_CURE "\n", stderr);
	exit(1);
}

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *bytes, size_t size)
{
	void *copy = xcalloc(1, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

FILE *xmemstream(char **bytes, size_t *size)
{
	return checked(open_memstream(bytes, size));
}

void xmemstream_close(FILE *stream)
{
	bool failed = ferror(stream);

	if (fclose(stream) || failed)
		out_of_memory();
}

void *vec_reserve(void *items, size_t *capacity, size_t wanted, size_t size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = wanted < 8 ? 8 : wanted + wanted / 2;
	return xrealloc(items, *capacity, size);
}
