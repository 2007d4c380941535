/* Prints the nanoseconds that one lookup takes among N ranges, of which every other one is loaded
 * at the same address. The same few lookups repeat, so this counts steps and not cache misses. */
#include <stdio.h>
#include <time.h>

#include "jit/spans.h"

#define LOOKUPS 200000
#define DISTINCT 4

static uint64_t address_of(uint64_t i)
{
	return 0x7f0000000000 + i % 2 * i * 2112;
}

int main(int argc, char **argv)
{
	uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0, start;
	struct spans spans = { 0 };
	bool right = true;

	if (count < DISTINCT)
		return 2;
	for (uint64_t i = 0; i < count; i++)
		spans_add(&spans, address_of(i), 64 << i % 7, i, i);
	spans_find(&spans, 0, 0);
	start = clock();
	for (uint64_t turn = 0; turn < LOOKUPS; turn++) {
		uint64_t i = turn % DISTINCT * 2654435761 % count;
		const struct span *found = spans_find(&spans, address_of(i) + 9, i);

		right &= found && found->value == i;
	}
	printf("%f\n", (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / LOOKUPS);
	spans_free(&spans);
	return !right;
}
