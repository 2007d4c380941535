/* The input is an SDK target's table of names. It must give the same functions whether it comes in
 * large pieces or in small ones that overlap. */
#include <stddef.h>

#include "bpf/vm/sdk/abi.h"
#include "capture/sdk.h"
#include "tests/fuzz/input.h"

/* The linker puts this in the place of the BPF map that the loader shares. */
const void *shared_map(void) __asm__("__wrap_probes_element");
const void *shared_map(void)
{
	static struct sdk_shared shared;

	return &shared;
}

static void send_table(struct names *names, const uint8_t *bytes, size_t size, size_t step,
		       size_t piece_size)
{
	static const struct request request = { .command = COMMAND_CALLS };
	static struct piece_record piece = { .kind = RECORD_NAMES };
	struct sdk *sdk = sdk_open(names, NULL, &request);

	for (piece.offset = 0; piece.offset < size; piece.offset += step) {
		piece.size = size - piece.offset < piece_size ? size - piece.offset : piece_size;
		memcpy(piece.bytes, bytes + piece.offset, piece.size);
		sdk_names_record(sdk, &piece, offsetof(struct piece_record, bytes) + piece.size);
	}
	sdk_close(sdk);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct module unmapped = { 0 };
	struct plan plan = { .vm.module = &unmapped, .source = SOURCE_SDK };
	struct symbols symbols = { 0 };
	struct names whole = { .plan = &plan, .symbols = &symbols }, split = whole;

	send_table(&whole, bytes, size, PIECE_BYTES, PIECE_BYTES);
	send_table(&split, bytes, size, 1 + size % 31, 32);
	if (whole.functions.count != split.functions.count)
		abort();
	for (uint32_t number = 1; number < whole.functions.count; number++) {
		require_sound_frame(names_function(&whole, number));
		if (names_function(&whole, number) != names_function(&split, number))
			abort();
	}
	names_free(&whole);
	names_free(&split);
	symbols_free(&symbols);
	return 0;
}
