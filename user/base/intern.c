#include "base/intern.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

struct interned {
	UT_hash_handle hh;
	char bytes[];
};

const void *intern(struct interner *interner, const void *bytes, size_t size)
{
	struct interned *entry;

	HASH_FIND(hh, interner->table, bytes, size, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry) + size + 1);
		memcpy(entry->bytes, bytes, size);
		HASH_ADD_KEYPTR(hh, interner->table, entry->bytes, size, entry);
		interner->bytes += sizeof(*entry) + size + 1;
	}
	return entry->bytes;
}

void interner_free(struct interner *interner)
{
	hash_free(interner->table, free);
	interner->bytes = 0;
}
