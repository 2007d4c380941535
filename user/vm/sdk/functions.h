/* An SDK target's table of functions, which grows at its end and arrives in pieces. */
#pragma once

#include "base/mem.h"
#include "model/symbols.h"

struct sdk_functions {
	struct symbols *symbols;	  /* set by the caller */
	VEC(const struct frame *) frames; /* the first is number 1 */
	uint32_t bytes_seen;
	VEC(char) partial; /* bytes that end in the middle of an entry */
};

/* The same bytes may come from BPF, from two threads at once, and from the loader's own reading. */
void sdk_functions_add(struct sdk_functions *functions, uint32_t offset, const char *bytes,
		       size_t size);

/* NULL if there is none such. */
const struct frame *sdk_function(const struct sdk_functions *functions, uint32_t number);

void sdk_functions_free(struct sdk_functions *functions);
