#include "vm/layout.h"

#include <stdlib.h>
#include <string.h>

#define VERSION_PARTS 3

struct release {
	unsigned long parts[VERSION_PARTS];
	size_t count;
};

static struct release parse_release(const char *text)
{
	struct release release = { 0 };

	while (release.count < VERSION_PARTS && *text >= '0' && *text <= '9') {
		char *end;

		release.parts[release.count++] = strtoul(text, &end, 10);
		text = *end == '.' ? end + 1 : "";
	}
	return release;
}

/* By the first `count` parts. */
static int compare_releases(const struct release *a, const struct release *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a->parts[i] != b->parts[i])
			return a->parts[i] < b->parts[i] ? -1 : 1;
	return 0;
}

static bool is_variant(const struct layout_table *table, const char *variant)
{
	const char *dash = strchr(table->release, '-');

	return !strcmp(dash ? dash + 1 : "", variant);
}

/* The release that VMSCOPE_LAYOUT names after `verb`, or NULL. */
static const char *switched(const char *verb)
{
	const char *value = secure_getenv("VMSCOPE_LAYOUT");

	return value && !strncmp(value, verb, strlen(verb)) ? value + strlen(verb) : NULL;
}

const struct layout_table *layout_pick(const struct layout_table *tables, const char *vm,
				       const char *version, const char *variant, bool *verified)
{
	const char *hidden = switched("hide:"), *forced = switched("use:");
	struct release wanted = parse_release(version), nearest = { 0 };
	const struct layout_table *best = NULL;

	for (const struct layout_table *table = tables; table->vm; table++) {
		struct release release = parse_release(table->release);
		bool fits = is_variant(table, variant) &&
			    compare_releases(&release, &wanted, release.count) <= 0;

		if (strcmp(table->vm, vm) != 0 || (hidden && !strcmp(table->release, hidden)) ||
		    !(forced ? !strcmp(table->release, forced) : fits))
			continue;
		if (!best || compare_releases(&release, &nearest, VERSION_PARTS) > 0) {
			best = table;
			nearest = release;
		}
	}
	*verified = best && !best->is_borrowed && is_variant(best, variant) &&
		    !compare_releases(&nearest, &wanted, nearest.count);
	return best;
}

bool layout_find(const struct layout_table *table, const char *names, uint64_t *value)
{
	while (*names) {
		size_t size = strcspn(names, "|");

		for (const struct layout_row *row = table->rows; row->name; row++) {
			if (!strncmp(row->name, names, size) && !row->name[size]) {
				*value = row->value;
				return true;
			}
		}
		names += size + (names[size] == '|');
	}
	return false;
}

uint64_t layout_value(const struct layout_table *table, const char *names, uint64_t otherwise)
{
	uint64_t value;

	return layout_find(table, names, &value) ? value : otherwise;
}

/* As an unsigned or as a signed number. */
static bool fits_in(uint64_t value, size_t size)
{
	return size == sizeof(value) ||
	       (size < sizeof(value) && (!(value >> 8 * size) || !(~value >> (8 * size - 1))));
}

const char *layout_fill(const struct layout_table *table, const struct layout_field *fields,
			size_t count, void *into)
{
	for (const struct layout_field *field = fields; field < fields + count; field++) {
		uint64_t value;

		if (!layout_find(table, field->names, &value)) {
			if (field->optional)
				continue;
			return field->names;
		}
		if (!fits_in(value, field->size))
			return field->names;
		memcpy((char *)into + field->offset, &value, field->size); /* little-endian */
	}
	return NULL;
}
