/* Keeps one copy of each distinct run of bytes, so that equal values have equal pointers. */
#pragma once

#include <stddef.h>

/* Zeroed is empty. */
struct interner {
	struct intern_slot *slots;
	size_t count, capacity;
	struct obstack *copies;
	size_t bytes; /* memory held, with overhead */
};

/* The copy is aligned for any pointer, has a NUL after it, and lives as long as the interner. */
const void *intern(struct interner *interner, const void *bytes, size_t size);

void interner_free(struct interner *interner);
