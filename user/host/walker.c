#include "host/walker.h"

#include <string.h>

/* The linker gathers the entries of bpf/host/walker.c between these. */
extern const struct walker *const __start_walkers[] __attribute__((weak));
extern const struct walker *const __stop_walkers[] __attribute__((weak));

const struct walker *walker_find(const char *object)
{
	for (const struct walker *const *walker = __start_walkers; walker < __stop_walkers;
	     walker++)
		if (!strcmp((*walker)->object, object))
			return *walker;
	return NULL;
}
