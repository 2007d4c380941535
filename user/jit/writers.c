#include "jit/writers.h"

#include <fnmatch.h>
#include <string.h>

#include "base/mem.h"

const char *jit_advice(const char *path)
{
	jit_writers_each(writer)
		if (!fnmatch((*writer)->program, basename(path), 0) ||
		    !fnmatch((*writer)->library, basename(path), 0))
			return (*writer)->advice;
	return NULL;
}

char *jit_function_name(const char *name)
{
	char *function;

	jit_writers_each(writer)
		if ((*writer)->function_name && (function = (*writer)->function_name(name)))
			return function;
	return xstrdup(name);
}

char *jit_name_without_counter(const char *name, const char *prefix)
{
	size_t length = strlen(prefix), digits;

	if (strncmp(name, prefix, length) != 0)
		return NULL;
	digits = strspn(name + length, "0123456789");
	return digits ? xasprintf("%.*s%s", (int)length - 1, name, name + length + digits) : NULL;
}
