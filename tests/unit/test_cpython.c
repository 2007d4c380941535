/* The parsers of the CPython adapter, which read what a target wrote. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/unit.h"
#undef fail /* Check has one too */
#include "vm/cpython/cpython.h"

static void set_part(struct raw_code *code, int part, void *bytes, size_t size)
{
	code->parts[part].bytes = bytes;
	code->parts[part].size = size;
}

/* An instance of a build with this release's table. */
static struct instance *instance_of(const char *release, const char *variant)
{
	static struct cpython python;
	static struct build build = { .facts = &python };
	static struct instance instance = { .vm.build = &build };

	python = (struct cpython){ 0 };
	python.table = layout_pick(layout_tables, "cpython", release, variant, &build.verified);
	ck_assert_ptr_null(cpython_read_layout(python.table, &python.at));
	return &instance;
}

static size_t put_varint(uint8_t *at, int delta)
{
	unsigned value = delta < 0 ? -delta << 1 | 1 : delta << 1;
	size_t size = 0;

	for (; value >= 64; value >>= 6)
		at[size++] = 0x40 | (value & 63);
	at[size++] = value;
	return size;
}

START_TEST(lines_survive_encoding)
{
	struct instance *instance = instance_of("3.11", "");
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		uint32_t first = 1000000, line = first, expected[50 * 8], units = 0;
		struct {
			uint64_t references, type, length;
		} head = { 0 };
		struct raw_code code = { 0 };
		uint8_t table[50 * 8];

		for (int entry = 0; entry < 50; entry++) {
			unsigned form = next_random(&seed) % 16, length = next_random(&seed) % 8;
			int delta = form >= 10 && form <= 12 ? (int)form - 10 : 0;

			table[head.length++] = 0x80 | form << 3 | length;
			if (form == 13 || form == 14) {
				delta = (int)(next_random(&seed) % 20000) - 10000;
				head.length += put_varint(table + head.length, delta);
			}
			if (form != 13 && form != 15)
				table[head.length++] = next_random(&seed) % 64; /* a column */
			line += delta;
			for (unsigned i = 0; i <= length; i++)
				expected[units++] = line;
		}
		set_part(&code, CPYTHON_PART_LINES, &head, sizeof(head));
		set_part(&code, CPYTHON_PART_LINES + 1, table, head.length);
		set_part(&code, CPYTHON_PART_FIRST_LINE, &first, sizeof(first));
		for (uint32_t unit = 0; unit < units; unit++)
			ck_assert_uint_eq(cpython_line(instance, &code, 2 * unit), expected[unit]);
		ck_assert_uint_eq(cpython_line(instance, &code, 2 * units), 0);
	}
}
END_TEST

/* In 3.9 a pair moves on to the next instruction and its line; in 3.10 it gives a range its line.
 */
START_TEST(older_lines_survive_encoding)
{
	uint64_t seed = 4;

	for (int round = 0; round < 100; round++) {
		uint8_t lnotab[100], linetable[100];
		uint32_t line = 10000, expected[50 * 254], size = 0;
		struct cpython_lines older = { CPYTHON_LNOTAB, lnotab, sizeof(lnotab), line };
		struct cpython_lines newer = { CPYTHON_LINETABLE, linetable, sizeof(linetable),
					       line };

		for (size_t i = 0; i < sizeof(lnotab); i += 2) {
			int step = (int)(next_random(&seed) % 256) - 128;

			lnotab[i] = i ? linetable[i - 2] : 0;
			linetable[i] = next_random(&seed) % 128 * 2;
			linetable[i + 1] = step; /* -128 is "no line" */
			lnotab[i + 1] = step == -128 ? 0 : step;
			line += step == -128 ? 0 : step;
			for (unsigned byte = 0; byte < linetable[i]; byte++)
				expected[size++] = line;
		}
		for (uint32_t offset = 0; offset < size; offset += 14) {
			ck_assert_uint_eq(cpython_line_at(&older, offset), expected[offset]);
			ck_assert_uint_eq(cpython_line_at(&newer, offset), expected[offset]);
		}
		ck_assert_uint_eq(cpython_line_at(&newer, size), 0);
	}
}
END_TEST

START_TEST(junk_code_objects_stay_in_bounds)
{
	struct symbols symbols = { 0 };
	uint64_t seed = 2;
	size_t named = 0;

	for (int round = 0; round < 3000; round++) {
		static const char *const releases[] = { "3.9", "3.10", "3.11", "3.14" };
		struct instance *instance =
			instance_of(releases[round % 4], round % 8 == 7 ? "t" : "");
		struct raw_code code = { 0 };
		const struct frame *frame;

		for (int part = 0; part < CODE_PARTS; part++) {
			size_t size = next_random(&seed) % 72;
			uint8_t *bytes = xcalloc(size + 1, 1);

			for (size_t i = 0; i < size; i++)
				bytes[i] = next_random(&seed);
			set_part(&code, part, bytes, size);
		}
		frame = cpython_describe(instance, &code, &symbols);
		named += frame && mbstowcs(NULL, frame->name, 0) != (size_t)-1;
		ck_assert_uint_le(cpython_line(instance, &code, next_random(&seed) % 64),
				  INT32_MAX);
		for (int part = 0; part < CODE_PARTS; part++)
			free(code.parts[part].bytes);
	}
	ck_assert_uint_gt(named, 0);
	symbols_free(&symbols);
}
END_TEST

static char *table_text(const char *newline)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fprintf(out, "def_op('CALL', 0)%s%s", newline, newline);
	for (int i = 2; i < 120; i++)
		fprintf(out, "name_op('OP_%d', %d)  # why%s", i, i, newline);
	fprintf(out, "pseudo_op('JUMP', 260, [])%s_specializations = {%s", newline, newline);
	fprintf(out, "    \"CALL\": [%s        \"CALL_ADAPTIVE\",%s", newline, newline);
	fprintf(out, "        \"CALL_LEN\",%s    ],%s}%s", newline, newline, newline);
	fclose(out);
	return text;
}

START_TEST(forms_take_the_free_numbers_whatever_the_line_ending)
{
	const char *const newlines[] = { "\n", "\r\n" };
	struct cpython_opcodes opcodes;

	for (size_t i = 0; i < ARRAY_SIZE(newlines); i++) {
		char *text = table_text(newlines[i]);

		ck_assert(cpython_parse_opcodes(text, 11, &opcodes));
		ck_assert_str_eq(opcodes.by_number[0].tier, "generic");
		ck_assert_str_eq(opcodes.by_number[1].name, "CALL_ADAPTIVE");
		ck_assert_str_eq(opcodes.by_number[1].tier, "generic");
		ck_assert_ptr_null(opcodes.by_number[2].tier);
		ck_assert_str_eq(opcodes.by_number[120].name, "CALL_LEN");
		ck_assert_str_eq(opcodes.by_number[120].tier, "specialized");
		ck_assert_uint_eq(opcodes.by_number[120].caches, 4);
		free(text);
	}
}
END_TEST

START_TEST(damaged_tables_give_plain_names_or_are_refused)
{
	struct cpython_opcodes opcodes;
	uint64_t seed = 3;
	char empty[] = "";

	ck_assert(!cpython_parse_opcodes(empty, 12, &opcodes));
	for (int round = 0; round < 200; round++) {
		char *text = table_text("\n");
		size_t size = strlen(text);

		for (int i = 0; i < round; i++)
			text[next_random(&seed) % size] = next_random(&seed) % 255 + 1;
		cpython_parse_opcodes(text, 11 + round % 5, &opcodes);
		for (int i = 0; i < CPYTHON_OPCODES; i++) {
			const char *name = opcodes.by_number[i].name;

			ck_assert(!name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")]);
		}
		free(text);
	}
}
END_TEST

UNIT_MAIN(lines_survive_encoding, older_lines_survive_encoding, junk_code_objects_stay_in_bounds,
	  forms_take_the_free_numbers_whatever_the_line_ending,
	  damaged_tables_give_plain_names_or_are_refused)
