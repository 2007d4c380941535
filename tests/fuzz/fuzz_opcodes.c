/* The file of a target's standard library that lists CPython's opcodes. */
#include "tests/fuzz/input.h"
#include "vm/cpython/cpython.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct cpython_opcodes opcodes;
	char *text = xasprintf("%.*s", (int)size, size ? (const char *)bytes : "");

	memset(&opcodes, 0, sizeof(opcodes));
	cpython_parse_opcodes(text, 11 + size % 5, &opcodes);
	for (size_t i = 0; i < CPYTHON_OPCODES; i++)
		if (!memchr(opcodes.by_number[i].name, 0, sizeof(opcodes.by_number[i].name)))
			abort();
	free(text);
	return 0;
}
