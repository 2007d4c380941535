#include <string.h>

#include "tests/unit/unit.h"
#undef fail /* Check has one too */
#include "vm/ruby/ruby.h"

#define POSITIONS 2000
#define BLOCKS ((POSITIONS - RUBY_DIRECT_RANKS) / RUBY_BLOCK_POSITIONS + 1)

struct ranks {
	uint64_t direct[RUBY_DIRECT_RANKS / 9];
	struct ruby_rank_block blocks[BLOCKS];
};

struct ruby_line {
	int32_t line;
	uint32_t node, events;
};

static struct ruby_config config = { .layout.iseq.entry_size = sizeof(struct ruby_line) };
static const struct plan plan = { .config = &config };
static struct instance instance = { .plan = &plan };

static void set_part(struct raw_code *code, enum ruby_part part, const void *bytes, size_t size)
{
	free(code->parts[part].bytes);
	code->parts[part].bytes = memcpy(xcalloc(size + 1, 1), bytes, size);
	code->parts[part].size = size;
}

static void free_parts(struct raw_code *code)
{
	for (int part = 0; part < CODE_PARTS; part++)
		free(code->parts[part].bytes);
}

/* `runs` have started before `position`; one more starts there if `starts`. */
static void index_position(struct ranks *ranks, size_t position, uint64_t runs, bool starts)
{
	struct ruby_rank_block *block;
	size_t bit;

	if (position < RUBY_DIRECT_RANKS) {
		ranks->direct[position / 9] |= (runs + starts) << position % 9 * 7;
		return;
	}
	block = &ranks->blocks[(position - RUBY_DIRECT_RANKS) / RUBY_BLOCK_POSITIONS];
	bit = (position - RUBY_DIRECT_RANKS) % RUBY_BLOCK_POSITIONS;
	if (!bit)
		block->rank = runs;
	else if (bit % 64 == 0)
		block->word_ranks |= (runs - block->rank) << (bit / 64 - 1) * 9;
	block->bits[bit / 64] |= (uint64_t)starts << bit % 64;
}

START_TEST(every_position_has_the_line_of_its_run)
{
	for (uint64_t round = 0; round < 50; round++) {
		struct ruby_line lines[POSITIONS] = { 0 };
		uint32_t expected[POSITIONS];
		struct raw_code code = { 0 };
		struct ranks ranks = { 0 };
		uint64_t seed = round, runs = 0;

		for (size_t position = 0; position < POSITIONS; position++) {
			bool starts = !position || next_random(&seed) % (round + 1) == 0;

			index_position(&ranks, position, runs, starts);
			if (starts)
				lines[runs++].line = (int32_t)(next_random(&seed) % 100000);
			expected[position] = lines[runs - 1].line;
		}
		set_part(&code, RUBY_PART_LINES, lines, runs * sizeof(lines[0]));
		set_part(&code, RUBY_PART_RANKS, &ranks, sizeof(ranks));
		for (size_t position = 0; position < POSITIONS; position++)
			if (ruby_line(&instance, &code, position) != expected[position])
				ck_abort_msg("round %lu, position %zu", round, position);
		ck_assert_uint_eq(ruby_line(&instance, &code, RUBY_NO_POSITION), 0);
		ck_assert_uint_eq(ruby_line(&instance, &code, 10 * POSITIONS), 0);
		free_parts(&code);
	}
}
END_TEST

START_TEST(junk_is_named_without_reading_past_it)
{
	struct symbols symbols = { 0 };

	for (uint64_t round = 0; round < 5000; round++) {
		struct raw_code code = { 0 };
		uint64_t seed = round, junk[32];

		for (int part = 0; part <= RUBY_PART_RANKS; part++) {
			for (size_t i = 0; i < ARRAY_SIZE(junk); i++)
				junk[i] = next_random(&seed);
			if (junk[0] % 5)
				set_part(&code, part, junk, next_random(&seed) % sizeof(junk));
		}
		ck_assert_ptr_nonnull(ruby_describe(&instance, &code, &symbols)->name);
		ck_assert_uint_le(ruby_line(&instance, &code, next_random(&seed) % 1500),
				  INT32_MAX);
		free_parts(&code);
	}
	symbols_free(&symbols);
}
END_TEST

UNIT_MAIN(every_position_has_the_line_of_its_run, junk_is_named_without_reading_past_it)
