/* The decoders of V8's strings and HotSpot's line tables, whose input is the target's memory. */
#include <string.h>

#include "bpf/vm/hotspot/abi.h"
#include "vm/hotspot/names.h"
#include "vm/v8/names.h"

#include "unit.h"

START_TEST(segments_of_both_widths_join_into_utf8)
{
	/* Latin-1, then a surrogate pair that a cons string has split, then half of one. */
	static const char segments[] = "\2\0\0\0g\xf6"
				       "\2\0\1\0\x3d\xd8"
				       "\4\0\1\0\x00\xde\x00\xdc";
	struct symbols symbols = { 0 };

	ck_assert_str_eq(v8_text(&symbols, segments, sizeof(segments) - 1), "gö😀\ufffd");
	ck_assert_ptr_null(v8_text(&symbols, "\0\0\0\0", 4));
	symbols_free(&symbols);
}

static uint8_t *put_signed(uint8_t *at, int32_t value)
{
	uint32_t rest = value < 0 ? -2 * value - 1 : 2 * value;

	for (; rest >= HOTSPOT_MORE; rest = (rest - HOTSPOT_MORE) / 64)
		*at++ = HOTSPOT_MORE + (rest - HOTSPOT_MORE) % 64;
	*at++ = rest;
	return at;
}

START_TEST(each_index_gets_the_line_of_the_entry_before_it)
{
	uint64_t seed = 1;
	uint8_t table[2048] = { 0 }, *at = table;
	int32_t starts[101] = { 0 }, lines[101] = { 0 };
	struct plan plan = { .config = &(struct hotspot_config){ .number_bias = 0 } };
	struct instance instance = { .plan = &plan };
	struct raw_code code = { 0 };

	for (int i = 1; i <= 100; i++) {
		int32_t step = 1 + next_random(&seed) % (i % 2 ? 30 : 600);

		starts[i] = starts[i - 1] + step;
		lines[i] = i % 2 ? lines[i - 1] + i % 8 : 1 + (int)(next_random(&seed) % 60000);
		*at++ = i % 2 ? step << 3 | i % 8 : 0xff;
		if (i % 2 == 0)
			at = put_signed(put_signed(at, step), lines[i] - lines[i - 1]);
	}
	code.parts[HOTSPOT_PART_LINES].bytes = (char *)table;
	code.parts[HOTSPOT_PART_LINES].size = sizeof(table);
	for (int i = 1; i <= 100; i++) {
		ck_assert_int_eq(hotspot_line(&instance, &code, starts[i]), lines[i]);
		ck_assert_int_eq(hotspot_line(&instance, &code, starts[i] - 1), lines[i - 1]);
	}
}

START_TEST(noise_is_read_within_its_bounds)
{
	struct symbols symbols = { 0 };
	struct plan plan = { .config = &(struct hotspot_config){ .layout.symbol_body = 2 } };
	struct instance instance = { .plan = &plan, .vm.module = &(struct module){ 0 } };
	uint64_t seed = 2;

	for (int round = 0; round < 5000; round++) {
		size_t size = next_random(&seed) % 40;
		char *bytes = xcalloc(size + 1, 1);
		struct raw_code code = { 0 };

		for (size_t i = 0; i < size; i++)
			bytes[i] = next_random(&seed) % 2 ? next_random(&seed)
							  : next_random(&seed) % 3;
		for (int part = 1; part < CODE_PARTS; part++) {
			code.parts[part].bytes = bytes;
			code.parts[part].size = size;
		}
		hotspot_line(&instance, &code, round);
		ck_assert_ptr_nonnull(hotspot_describe(&instance, &code, &symbols)->name);
		ck_assert_str_eq(v8_describe(&instance, &code, &symbols)->name, "(anonymous)");
		free(bytes);
	}
	sentences_free(&instance.status.warnings);
	symbols_free(&symbols);
}

UNIT_MAIN(segments_of_both_widths_join_into_utf8, each_index_gets_the_line_of_the_entry_before_it,
	  noise_is_read_within_its_bounds)
