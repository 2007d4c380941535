/* An interval tree without pointers. A span is filed under its pivot: the midpoint of the smallest
 * aligned power-of-two block that holds it. An address lies in one block of each size, so a lookup
 * is a binary search, by pivot and then by time, for each block size in use.
 *
 * Sorted runs cover consecutive stretches of the spans, each over twice as long as the next. A
 * growing file thus costs a logarithmic number of linear sorts for each span. */
#include "jit/spans.h"

#include <string.h>

#define NONE UINT32_MAX
#define RADIX_BITS 10
#define PREFETCH 16

enum side {
	BELOW,
	ABOVE,
};

struct slot {
	uint64_t key;
	uint32_t span;
} __attribute__((packed, aligned(4)));

struct span_run {
	size_t count;
	uint64_t sizes; /* a bit for each size of block */
	struct slot *slots;
};

/* A place in the order of events: by time, then by position in the file. */
struct moment {
	uint64_t time;
	uint32_t span;
};

void spans_add(struct spans *spans, uint64_t address, uint64_t size, uint64_t time, uint32_t value)
{
	uint64_t last = address + size - 1;

	if (!size)
		return;
	spans->out_of_order |=
		spans->all.count && time < spans->all.items[spans->all.count - 1].time;
	vec_push(&spans->all, (struct span){ address, last < address ? UINT64_MAX : last, time,
					     value, .wider = { NONE, NONE } });
}

void spans_move(struct spans *spans, uint64_t from, uint64_t to, uint64_t size, uint64_t time)
{
	if (!size)
		return;
	spans_add(spans, from, size, time, SPAN_NOTHING);
	spans_add(spans, to, size, time, SPAN_NOTHING);
	spans->all.items[spans->all.count - 1].moved = true;
	spans->moves++;
}

static uint64_t pivot_of(uint64_t address, unsigned bit)
{
	return (address >> bit | 1) << bit;
}

/* Stable, and linear in the count. Bits that all keys share cost no pass. */
static void radix_sort(struct span_run *run)
{
	struct slot *spare = xrealloc(NULL, run->count, sizeof(*spare)), *from;
	const unsigned mask = (1 << RADIX_BITS) - 1;
	uint64_t varying = 0;

	for (size_t i = 1; i < run->count; i++)
		varying |= run->slots[i].key ^ run->slots[0].key;
	while (varying) {
		unsigned shift = __builtin_ctzll(varying);
		uint32_t next[(1 << RADIX_BITS) + 1] = { 0 };

		from = run->slots;
		for (size_t i = 0; i < run->count; i++)
			next[(from[i].key >> shift & mask) + 1]++;
		for (unsigned digit = 1; digit <= mask; digit++)
			next[digit] += next[digit - 1];
		for (size_t i = 0; i < run->count; i++)
			spare[next[from[i].key >> shift & mask]++] = from[i];
		run->slots = spare;
		spare = from;
		varying &= ~((uint64_t)mask << shift);
	}
	free(spare);
}

static bool reaches(const struct span *span, enum side side, uint64_t address)
{
	return side == BELOW ? span->first <= address : span->last >= address;
}

/* Links a span to the latest earlier one of its pivot that reaches further on each side, so that
 * a lookup skips code that was loaded over and over beside the address. */
static void link_group(struct span *all, uint32_t index, uint32_t before)
{
	for (enum side side = BELOW; side <= ABOVE; side++) {
		uint32_t wider = before;

		while (wider != NONE && reaches(&all[index], side,
						side == BELOW ? all[wider].first : all[wider].last))
			wider = all[wider].wider[side];
		all[index].wider[side] = wider;
	}
}

static struct slot slot_of(struct span *all, uint32_t index)
{
	struct span *span = &all[index];
	unsigned bit = 63 - __builtin_clzll((span->first ^ span->last) | 1);

	return (struct slot){ pivot_of(span->last, bit), index };
}

static struct span_run *make_run(struct spans *spans, size_t from)
{
	struct span_run *run = xcalloc(1, sizeof(*run));
	struct span *all = spans->all.items;

	run->count = spans->all.count - from;
	run->slots = xrealloc(NULL, run->count, sizeof(*run->slots));
	if (spans->out_of_order) {
		for (size_t i = 0; i < run->count; i++)
			run->slots[i] = (struct slot){ all[from + i].time, from + i };
		radix_sort(run);
	}
	for (size_t i = 0; i < run->count; i++) {
		struct slot slot =
			slot_of(all, spans->out_of_order ? run->slots[i].span : from + i);

		run->slots[i] = slot;
		run->sizes |= slot.key & -slot.key;
	}
	radix_sort(run);
	for (size_t i = 1; i < run->count; i++) {
		if (i + PREFETCH < run->count)
			__builtin_prefetch(&all[run->slots[i + PREFETCH].span]);
		if (run->slots[i].key == run->slots[i - 1].key)
			link_group(all, run->slots[i].span, run->slots[i - 1].span);
	}
	return run;
}

static void free_run(struct span_run *run)
{
	free(run->slots);
	free(run);
}

static bool is_before(const struct span *all, uint32_t span, struct moment moment)
{
	return all[span].time != moment.time ? all[span].time < moment.time : span < moment.span;
}

static uint32_t find_at_pivot(const struct span *all, const struct span_run *run, uint64_t pivot,
			      uint64_t address, struct moment moment)
{
	enum side side = address < pivot ? BELOW : ABOVE;
	size_t low = 0, high = run->count;
	uint32_t span;

	while (low < high) {
		const struct slot *middle = &run->slots[low + (high - low) / 2];

		if (middle->key != pivot ? middle->key < pivot
					 : is_before(all, middle->span, moment))
			low = middle - run->slots + 1;
		else
			high = middle - run->slots;
	}
	span = low && run->slots[low - 1].key == pivot ? run->slots[low - 1].span : NONE;
	while (span != NONE && !reaches(&all[span], side, address))
		span = all[span].wider[side];
	return span;
}

static const struct span *find(const struct spans *spans, uint64_t address, struct moment moment)
{
	const struct span *all = spans->all.items;
	uint32_t best = NONE;

	vec_each(run, &spans->runs)
		for (uint64_t sizes = (*run)->sizes; sizes; sizes &= sizes - 1) {
			uint32_t span =
				find_at_pivot(all, *run, pivot_of(address, __builtin_ctzll(sizes)),
					      address, moment);

			if (span != NONE &&
			    (best == NONE ||
			     is_before(all, best, (struct moment){ all[span].time, span })))
				best = span;
		}
	return best == NONE || all[best].value == SPAN_NOTHING ? NULL : &all[best];
}

static void index_new_spans(struct spans *spans)
{
	struct span *all = spans->all.items;
	size_t from = spans->indexed;

	while (spans->runs.count &&
	       spans->runs.items[spans->runs.count - 1]->count <= 2 * (spans->all.count - from)) {
		struct span_run *last = spans->runs.items[--spans->runs.count];

		from -= last->count;
		free_run(last);
	}
	vec_push(&spans->runs, make_run(spans, from));
	for (size_t i = spans->indexed; spans->moves; i++)
		if (all[i].moved) {
			const struct span *origin = find(spans, all[i - 1].first,
							 (struct moment){ all[i].time, i - 1 });

			all[i].value = origin ? origin->value : SPAN_NOTHING;
			spans->moves--;
		}
	spans->indexed = spans->all.count;
}

const struct span *spans_find(struct spans *spans, uint64_t address, uint64_t time)
{
	if (spans->indexed < spans->all.count)
		index_new_spans(spans);
	return find(spans, address, (struct moment){ time, NONE });
}

void spans_free(struct spans *spans)
{
	vec_each(run, &spans->runs)
		free_run(*run);
	vec_free(&spans->runs);
	vec_free(&spans->all);
}
