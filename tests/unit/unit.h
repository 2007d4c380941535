/* What the unit tests share: a main(), and seeded random numbers for property tests. */
#pragma once

#include <check.h>
#include <stdint.h>

#include "base/mem.h"
#include "base/text.h"

/* SplitMix64. */
static inline uint64_t next_random(uint64_t *seed)
{
	uint64_t z = *seed += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static inline int run_tests(const char *name, const TTest *const *tests, size_t count)
{
	Suite *suite = suite_create(name);
	TCase *all = tcase_create("all");
	SRunner *runner = srunner_create(suite);
	int failed;

	text_init();
	tcase_set_timeout(all, 120);
	for (size_t i = 0; i < count; i++)
		tcase_add_test(all, tests[i]);
	suite_add_tcase(suite, all);
	srunner_run_all(runner, CK_NORMAL);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed != 0;
}

#define UNIT_MAIN(...)                                                \
	int main(void)                                                \
	{                                                             \
		const TTest *tests[] = { __VA_ARGS__ };               \
		return run_tests(__FILE__, tests, ARRAY_SIZE(tests)); \
	}
