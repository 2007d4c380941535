/* A large recording has millions of stacks. In one flat table, finding one misses the cache about
 * once, where a chained table does so several times. */
#include "base/intern.h"

#include <obstack.h>

#include "base/hash.h"

#define FIRST_CAPACITY 64

struct intern_slot {
	const void *copy; /* NULL if the slot is free */
	uint32_t hash, size;
};

static void *new_chunk(long size)
{
	return xrealloc(NULL, size, 1);
}

static void grow(struct interner *interner)
{
	size_t capacity = interner->capacity ? 2 * interner->capacity : FIRST_CAPACITY;
	struct intern_slot *slots = xcalloc(capacity, sizeof(*slots));

	for (size_t i = 0; i < interner->capacity; i++) {
		size_t at = interner->slots[i].hash;

		if (!interner->slots[i].copy)
			continue;
		while (slots[at & (capacity - 1)].copy)
			at++;
		slots[at & (capacity - 1)] = interner->slots[i];
	}
	free(interner->slots);
	interner->bytes += (capacity - interner->capacity) * sizeof(*slots);
	interner->slots = slots;
	interner->capacity = capacity;
}

static const void *add(struct interner *interner, struct intern_slot *slot, const void *bytes)
{
	const void *copy;

	slot->copy = copy = obstack_copy0(interner->copies, bytes, slot->size);
	interner->bytes += slot->size + sizeof(void *);
	if (++interner->count > interner->capacity / 4 * 3)
		grow(interner);
	return copy;
}

const void *intern(struct interner *interner, const void *bytes, size_t size)
{
	uint32_t hash = hash_bytes(bytes, size);

	if (!interner->capacity) {
		interner->copies = xcalloc(1, sizeof(*interner->copies));
		obstack_specify_allocation(interner->copies, 0, sizeof(void *), new_chunk, free);
		grow(interner);
	}
	for (size_t at = hash;; at++) {
		struct intern_slot *slot = &interner->slots[at & (interner->capacity - 1)];

		if (!slot->copy) {
			*slot = (struct intern_slot){ .hash = hash, .size = size };
			return add(interner, slot, bytes);
		}
		if (slot->hash == hash && slot->size == size && !memcmp(slot->copy, bytes, size))
			return slot->copy;
	}
}

void interner_free(struct interner *interner)
{
	if (interner->copies)
		obstack_free(interner->copies, NULL);
	free(interner->copies);
	free(interner->slots);
	*interner = (struct interner){ 0 };
}
