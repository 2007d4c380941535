#include "output/numbering.h"

#include "base/hash.h"

struct numbered {
	const void *pointer;
	uint32_t number;
	UT_hash_handle hh;
};

uint32_t number_of(struct numbering *numbering, const void *pointer)
{
	struct numbered *entry;

	HASH_FIND_PTR(numbering->table, &pointer, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->pointer = pointer;
		entry->number = numbering->pointers.count;
		HASH_ADD_PTR(numbering->table, pointer, entry);
		vec_push(&numbering->pointers, pointer);
	}
	return entry->number;
}

void numbering_free(struct numbering *numbering)
{
	hash_free(numbering->table, free);
	vec_free(&numbering->pointers);
}
