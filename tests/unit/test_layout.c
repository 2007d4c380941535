#include <stdlib.h>

#include "base/mem.h"
#include "tests/unit/unit.h"
#include "vm/layout.h"

static const struct layout_row rows[] = {
	{ "frame.code", 16 }, { "frame.code_size", 300 }, { "BELOW", -2 }, { 0 }
};
static const struct layout_table tables[] = {
	{ "a", "3.10", .rows = rows },	   { "a", "3.11", .rows = rows },
	{ "a", "3.11-zts", .rows = rows }, { "a", "3.9", .rows = rows },
	{ "b", "4.0", .rows = rows },	   { 0 },
};

static const struct {
	const char *version, *variant, *setting, *release;
	bool verified;
} picks[] = {
	{ "3.9.25", "", "", "3.9", true },
	{ "3.10.0rc1", "", "", "3.10", true },
	{ "3.11.2", "zts", "", "3.11-zts", true },
	{ "4.0.1", "", "", "3.11", false },
	{ "3.8.1", "", "", NULL, false },
	{ "3.10.1", "zts", "", NULL, false },
	{ "", "", "", NULL, false },
	{ "3.11.2", "", "hide:3.11", "3.10", false },
	{ "3.9.1", "", "use:3.10", "3.10", false },
	{ "3.11.2", "", "use:3.11-zts", "3.11-zts", false },
};

START_TEST(a_release_gets_its_own_table_or_the_nearest_older)
{
	for (size_t i = 0; i < ARRAY_SIZE(picks); i++) {
		const struct layout_table *table;
		bool verified;

		setenv("VMSCOPE_LAYOUT", picks[i].setting, 1);
		table = layout_pick(tables, "a", picks[i].version, picks[i].variant, &verified);
		ck_assert_pstr_eq(table ? table->release : NULL, picks[i].release);
		ck_assert_int_eq(verified, picks[i].verified);
	}
}

struct filled {
	uint32_t code;
	int16_t below;
	uint8_t small;
};

START_TEST(filling_names_the_field_that_is_missing_or_too_large)
{
	const struct layout_field fields[] = {
		LAYOUT_FIELD(struct filled, code, "frame.executable|frame.code"),
		LAYOUT_FIELD(struct filled, below, "BELOW"),
		LAYOUT_OPTIONAL(struct filled, small, "frame"),
		LAYOUT_FIELD(struct filled, small, "frame.code_size"),
		LAYOUT_FIELD(struct filled, small, "frame.co"),
	};
	struct filled filled = { .small = 7 };

	ck_assert_ptr_null(layout_fill(tables, fields, 3, &filled));
	ck_assert(filled.code == 16 && filled.below == -2 && filled.small == 7);
	ck_assert_str_eq(layout_fill(tables, fields + 3, 1, &filled), "frame.code_size");
	ck_assert_str_eq(layout_fill(tables, fields + 4, 1, &filled), "frame.co");
}

UNIT_MAIN(a_release_gets_its_own_table_or_the_nearest_older,
	  filling_names_the_field_that_is_missing_or_too_large)
