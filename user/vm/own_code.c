#include "vm/own_code.h"

#include <elf.h>
#include <string.h>

#include "base/mem.h"

#define MAX_PADDING 16	 /* between two functions */
#define LEAST_BYTES 4096 /* a stripped binary may still export a stray one */

struct search {
	const char *common;
	const struct own_name *names;
	VEC(struct own_range) ranges;
	uint64_t bytes;
};

static const char *after(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return *prefix ? NULL : text;
}

static bool note_symbol(const struct symbol *symbol, void *context)
{
	struct search *search = context;
	const char *rest = symbol->type == STT_FUNC ? after(symbol->name, search->common) : NULL;

	for (const struct own_name *name = search->names; rest && name->prefix; name++)
		if (symbol->size && after(rest, name->prefix)) {
			vec_push(&search->ranges,
				 (struct own_range){ symbol->address, symbol->size, name->work });
			search->bytes += symbol->size;
			break;
		}
	return false;
}

static int by_start(const void *left, const void *right)
{
	const struct own_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int largest_first(const void *left, const void *right)
{
	const struct own_range *a = left, *b = right;

	return (a->size < b->size) - (a->size > b->size);
}

/* Returns how many are left. */
static size_t join_neighbours(struct own_range *ranges, size_t count)
{
	struct own_range *last = ranges;

	qsort(ranges, count, sizeof(*ranges), by_start);
	for (const struct own_range *next = ranges + 1; next < ranges + count; next++) {
		uint32_t reach = next->start + next->size - last->start;

		if (next->work != last->work ||
		    next->start >= last->start + last->size + MAX_PADDING)
			*++last = *next;
		else if (reach > last->size)
			last->size = reach;
	}
	return last + 1 - ranges;
}

unsigned own_code_find(struct own_code *own, struct binary *bin, const char *common,
		       const struct own_name *names)
{
	struct search search = { common, .names = names };
	struct own_range *ranges;
	unsigned found = 0;
	struct extent text;
	size_t count;

	binary_each_symbol(bin, note_symbol, &search);
	ranges = search.ranges.items;
	if (ranges && search.bytes >= LEAST_BYTES && binary_section(bin, ".text", &text)) {
		count = join_neighbours(ranges, search.ranges.count);
		qsort(ranges, count, sizeof(*ranges), largest_first);
		for (size_t i = 0; i < OWN_RANGES; i++) {
			own->ranges[i] =
				i < count ? ranges[i] : (struct own_range){ .start = UINT32_MAX };
			found |= i < count ? 1U << ranges[i].work : 0;
		}
		qsort(own->ranges, OWN_RANGES, sizeof(*ranges), by_start);
		own->text = text.address;
		own->text_size = text.size;
	}
	vec_free(&search.ranges);
	return found;
}
