#include "arch/value.h"

#include <stddef.h>

/* Values share their parts, so a full comparison could take exponential time. */
#define MAX_COMPARISONS 64

bool value_equal(const struct value *a, const struct value *b)
{
	const struct value *pending[2 * MAX_COMPARISONS + 2] = { a, b };
	size_t count = 2;

	for (int left = MAX_COMPARISONS; count; left--) {
		b = pending[--count];
		a = pending[--count];
		if (a == b)
			continue;
		if (!a || !b || left <= 0 || a->origin != b->origin || a->id != b->id ||
		    a->reg != b->reg || a->size != b->size || a->offset != b->offset ||
		    a->scale != b->scale)
			return false;
		pending[count++] = a->source;
		pending[count++] = b->source;
		pending[count++] = a->index;
		pending[count++] = b->index;
	}
	return true;
}

static bool is_plain(const struct value *value, enum origin origin, uint64_t *offset)
{
	if (!value || value->origin != origin || value->index)
		return false;
	*offset = value->offset;
	return true;
}

bool value_is_number(const struct value *value, uint64_t *number)
{
	return is_plain(value, ORIGIN_NONE, number);
}

bool value_is_start(const struct value *value, int reg)
{
	uint64_t offset;

	return is_plain(value, ORIGIN_START, &offset) && !offset && value->reg == reg;
}

const struct value *value_address(const struct value *value)
{
	uint64_t offset;

	return is_plain(value, ORIGIN_LOADED, &offset) && !offset ? value->source : NULL;
}

bool value_is_global(const struct value *value, uint64_t *address)
{
	return value_is_number(value_address(value), address);
}

bool value_is_thread_local(const struct value *value, uint64_t *offset)
{
	return is_plain(value_address(value), ORIGIN_TLS, offset);
}

bool value_is_field(const struct value *value, struct value *pointer, uint64_t *offset)
{
	const struct value *address = value_address(value);

	if (!address || address->origin == ORIGIN_NONE || address->index)
		return false;
	*offset = address->offset;
	*pointer = *address;
	pointer->offset = 0;
	return true;
}
