#include "output/paths.h"

#include <string.h>

/* Such a file goes by the name of its folder. */
static bool stands_for_its_folder(const char *name)
{
	static const char *const starts[] = { "__", "index.", "init." };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (!strncmp(name, starts[i], strlen(starts[i])))
			return true;
	return !*name;
}

/* The start of the part of `path` before the one at `tail`. */
static const char *one_more(const char *path, const char *tail)
{
	for (tail--; tail > path && tail[-1] != '/';)
		tail--;
	return tail;
}

static bool has_tail(const char *path, size_t length, const char *tail, size_t size)
{
	return length >= size && !memcmp(path + length - size, tail, size) &&
	       (length == size || path[length - size - 1] == '/');
}

/* What does not start at the root may be no path at all, as in "<eval a/b>". */
static const char *shorten(const struct symbols *symbols, const char *path)
{
	const char *end = path + strlen(path), *tail;

	if (*path != '/' && strncmp(path, "file:///", strlen("file:///")) != 0)
		return path;
	tail = strrchr(path, '/') + 1;
	if (stands_for_its_folder(tail))
		tail = one_more(path, tail);
	vec_each(other, &symbols->files)
		while (other->name != path && tail > path &&
		       has_tail(other->name, other->length, tail, end - tail))
			tail = one_more(path, tail);
	return tail == path + 1 ? path : tail;
}

struct frame frame_with_short_path(const struct symbols *symbols, const struct frame *frame)
{
	struct frame brief = *frame;

	if (brief.file)
		brief.file = shorten(symbols, brief.file);
	return brief;
}
