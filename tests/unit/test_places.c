/* Which rows have series in `serve`, over hours of made-up scrapes. */
#include "base/clock.h"
#include "serve/places.h"
#include "unit.h"

#define NAMES 40
#define PLACES 8
#define SCRAPES 2000
#define SCRAPE_NS (15 * NS_PER_SECOND)

static char *labels_of(unsigned name)
{
	char op[16];

	snprintf(op, sizeof(op), "op%u", name);
	return LABELS({ "opcode", op });
}

/* Half the events are of `hot`. Returns how many there were. */
static uint64_t add_events(struct places *places, unsigned hot, uint64_t now, uint64_t *seed)
{
	struct symbols symbols = { 0 };
	struct recording rec;
	uint64_t total;

	recording_init(&rec, &symbols, COMMAND_OPS);
	for (int i = 0; i < 20; i++) {
		char op[16];

		snprintf(op, sizeof(op), "op%u",
			 i % 2 ? hot : (unsigned)(next_random(seed) % NAMES));
		rows_add(&rec.rows, &(struct row_key){ .op = symbols_text(&symbols, op) },
			 (struct row_value){ .count = 50 + next_random(seed) % 50 });
	}
	total = rows_total(&rec.rows).count;
	places_add(places, &rec, now);
	recording_free(&rec);
	symbols_free(&symbols);
	return total;
}

/* Returns what has grown since the last scrape. */
static uint64_t scrape(struct series *table)
{
	uint64_t grown = 0;
	size_t shown = 0;

	for (struct series *series = table; series; series = series->hh.next) {
		if (series->is_retired)
			continue;
		ck_assert_uint_ge(series->value, series->written);
		grown += series->value - series->written;
		series->written = series->value;
		shown++;
	}
	ck_assert_uint_le(shown, PLACES + 1);
	return grown;
}

START_TEST(each_event_raises_one_series_once_and_the_hot_row_has_its_own)
{
	struct series *table = NULL;
	struct places places = { .counts = &table, .most = PLACES };
	uint64_t seed = 19, happened = 0, scraped = 0;

	for (unsigned i = 1; i <= SCRAPES; i++) {
		unsigned hot = i / 20 % NAMES;
		char *labels = labels_of(hot);

		happened += add_events(&places, hot, i * SCRAPE_NS, &seed);
		if (i % 20 >= 10)
			ck_assert(series_find(table, labels) &&
				  !series_find(table, labels)->is_retired);
		if (next_random(&seed) % 3 || i == SCRAPES)
			scraped += scrape(table);
		free(labels);
	}
	ck_assert_uint_eq(scraped, happened);
	hash_free(table, free);
}
END_TEST

START_TEST(names_that_never_repeat_take_bounded_memory)
{
	struct series *table = NULL;
	struct places places = { .counts = &table, .most = PLACES };
	uint64_t seed = 7;

	for (unsigned i = 1; i <= SCRAPES; i++)
		add_events(&places, NAMES + i, i * SCRAPE_NS, &seed);
	ck_assert_uint_le(HASH_COUNT(table), 10UL * PLACES);
	hash_free(table, free);
}
END_TEST

UNIT_MAIN(each_event_raises_one_series_once_and_the_hot_row_has_its_own,
	  names_that_never_repeat_take_bounded_memory)
