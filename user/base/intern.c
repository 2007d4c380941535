/* A large recording has millions of stacks. In one flat table, finding one misses the cache about
 * once, where a chained table does so several times. */
#include "base/intern.h"

#include <obstack.h>
#include <sys/mman.h>

#include "base/hash.h"

#define FIRST_CAPACITY 64
#define SMALL (1 << 14)
#define HUGE_PAGE (2UL << 20)
#define LARGE_CHUNK (4 * HUGE_PAGE)

struct intern_slot {
	void *copy; /* NULL if the slot is free */
	uint32_t hash, size;
};

/* With small pages, faults and misses of the TLB take a third of a large report's time. */
static void *on_huge_pages(char *memory, size_t size)
{
	size_t skipped = -(uintptr_t)memory % HUGE_PAGE;

	if (size >= LARGE_CHUNK)
		madvise(memory + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
	return memory;
}

static void *new_chunk(long size)
{
	return on_huge_pages(xrealloc(NULL, size, 1), size);
}

static void grow(struct interner *interner)
{
	size_t capacity = interner->capacity ? 2 * interner->capacity : FIRST_CAPACITY;
	struct intern_slot *slots =
		on_huge_pages(xcalloc(capacity, sizeof(*slots)), capacity * sizeof(*slots));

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

void *interner_alloc(struct interner *interner, size_t size)
{
	if (!interner->copies) {
		interner->copies = xcalloc(1, sizeof(*interner->copies));
		obstack_specify_allocation(interner->copies, 0, sizeof(void *), new_chunk, free);
	}
	interner->bytes += size + -size % sizeof(void *);
	if (interner->bytes > LARGE_CHUNK)
		obstack_chunk_size(interner->copies) = 4 * LARGE_CHUNK;
	return memset(obstack_alloc(interner->copies, size), 0, size);
}

/* The key's slot, or the free one that it would take. */
static inline struct intern_slot *slot_for(const struct interner *interner, const void *key,
					   size_t size, uint32_t hash)
{
	for (size_t at = hash;; at++) {
		struct intern_slot *slot = &interner->slots[at & (interner->capacity - 1)];

		if (!slot->copy ||
		    (slot->hash == hash && slot->size == size && !memcmp(slot->copy, key, size)))
			return slot;
	}
}

void *interner_find(const struct interner *interner, const void *key, size_t key_size)
{
	return interner->count ? slot_for(interner, key, key_size, hash_bytes(key, key_size))->copy
			       : NULL;
}

void interner_prefetch(const struct interner *interner, const uint32_t *hashes, size_t count)
{
	size_t mask = interner->capacity - 1;

	if (interner->capacity < SMALL)
		return;
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&interner->slots[hashes[i] & mask]);
	for (size_t i = 0; i < count; i++)
		for (size_t at = hashes[i]; interner->slots[at & mask].copy; at++)
			if (interner->slots[at & mask].hash == hashes[i]) {
				__builtin_prefetch(interner->slots[at & mask].copy);
				__builtin_prefetch((char *)interner->slots[at & mask].copy + 64);
				break;
			}
}

void *intern_hashed(struct interner *interner, uint32_t hash, const void *key, size_t key_size,
		    size_t size)
{
	struct intern_slot *slot;

	/* While it is small, room is cheaper than a second probe. */
	if (interner->count >= interner->capacity / 4 * (interner->capacity < SMALL ? 1 : 3))
		grow(interner);
	slot = slot_for(interner, key, key_size, hash);
	if (!slot->copy) {
		*slot = (struct intern_slot){ memcpy(interner_alloc(interner, size), key, key_size),
					      hash, key_size };
		interner->count++;
	}
	return slot->copy;
}

void *intern_entry(struct interner *interner, const void *key, size_t key_size, size_t size)
{
	return intern_hashed(interner, hash_bytes(key, key_size), key, key_size, size);
}

const void *intern(struct interner *interner, const void *bytes, size_t size)
{
	return intern_entry(interner, bytes, size, size + 1);
}

void interner_free(struct interner *interner)
{
	if (interner->copies)
		obstack_free(interner->copies, NULL);
	free(interner->copies);
	free(interner->slots);
	*interner = (struct interner){ 0 };
}
