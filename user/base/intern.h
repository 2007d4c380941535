/* Keeps one copy of each distinct run of bytes, so that equal values have equal pointers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zeroed is empty. */
struct interner {
	struct intern_slot *slots;
	size_t count, capacity;
	struct obstack *copies;
	size_t bytes; /* memory held, with overhead */
};

/* The copy is aligned for any pointer, has a NUL after it, and lives as long as the interner. */
const void *intern(struct interner *interner, const void *bytes, size_t size);

/* For a table of entries that start with their key: the one with this key. A new one is zeroed past
 * the key, and raises `count`. */
void *intern_entry(struct interner *interner, const void *key, size_t key_size, size_t size);

/* The same with the caller's hash, in a table that always gets one. */
void *intern_hashed(struct interner *interner, uint32_t hash, const void *key, size_t key_size,
		    size_t size);

/* Has the CPU fetch side by side what interning under these hashes, as hash_bytes() or the caller
 * makes them, would wait for in turn. */
void interner_prefetch(const struct interner *interner, const uint32_t *hashes, size_t count);

/* NULL if there is none. */
void *interner_find(const struct interner *interner, const void *key, size_t key_size);

/* Zeroed memory that lives as long as the interner, and that no key finds. */
void *interner_alloc(struct interner *interner, size_t size);

void interner_free(struct interner *interner);
