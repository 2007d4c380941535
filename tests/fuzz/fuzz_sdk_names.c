/* The input is an SDK target's table of names. It must give the same functions whether it comes in
 * large pieces or in small ones that overlap. */
#include <sys/param.h>

#include "bpf/vm/sdk/abi.h"
#include "tests/fuzz/input.h"
#include "vm/sdk/functions.h"

static void send_table(struct sdk_functions *functions, const uint8_t *bytes, size_t size,
		       size_t step, size_t piece_size)
{
	for (size_t at = 0; at < size; at += step)
		sdk_functions_add(functions, at, (const char *)bytes + at,
				  MIN(size - at, piece_size));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct symbols symbols = { 0 };
	struct sdk_functions whole = { .symbols = &symbols }, split = whole;

	send_table(&whole, bytes, size, PIECE_BYTES, PIECE_BYTES);
	send_table(&split, bytes, size, 1 + size % 31, 32);
	if (whole.frames.count != split.frames.count)
		abort();
	for (uint32_t number = 1; number <= whole.frames.count; number++) {
		require_sound_frame(sdk_function(&whole, number));
		if (sdk_function(&whole, number) != sdk_function(&split, number))
			abort();
	}
	sdk_functions_free(&whole);
	sdk_functions_free(&split);
	symbols_free(&symbols);
	return 0;
}
