/* A value of --probe. */
#include <stdint.h>
#include <string.h>

#include "vm/usdt/map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct error err;

	if (text)
		usdt_map_check((const char *const *)&text, 1, &err);
	free(text);
	return 0;
}
