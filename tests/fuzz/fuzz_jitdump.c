/* The input is tried as a whole jitdump, and as the records after a header like V8's. */
#include "tests/fuzz/jit_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0xdeadbeef };

	exercise_jit_file("", 0, bytes, size);
	exercise_jit_file(header, sizeof(header), bytes, size);
	return 0;
}
