#include "output/shares.h"

#include <string.h>
#include <sys/param.h>

#include "output/words.h"

const char *const share_names[SHARES] = { "guest", "builtins", "gc", "jit", "other" };

static const char *const share_words[SHARES] = { "guest code", "builtins", "the collector",
						 "the JIT compiler", "other threads" };

unsigned share_measure(enum share share)
{
	static const unsigned measures[SHARES] = { [SHARE_BUILTINS] = MEASURE_BUILTINS,
						   [SHARE_GC] = MEASURE_GC,
						   [SHARE_JIT] = MEASURE_JIT };

	return measures[share];
}

static enum share share_at(const struct stack *stack)
{
	while (stack && stack->frame->native)
		stack = stack->caller;
	if (!stack)
		return SHARE_OTHER;
	if (!stack->frame->file && !strcmp(stack->frame->name, GC_FRAME))
		return SHARE_GC;
	if (!stack->frame->file && !strcmp(stack->frame->name, JIT_FRAME))
		return SHARE_JIT;
	return stack->frame->builtin ? SHARE_BUILTINS : SHARE_GUEST;
}

static void add_to(uint64_t *sum, uint64_t count)
{
	*sum = add_saturating(*sum, count);
}

struct shares shares_of(const struct recording *rec)
{
	struct shares shares = { 0 };

	if (rec->command != COMMAND_STACKS || rec->unmeasured == MEASURE_ALL)
		return shares;
	rows_each(row, &rec->rows) {
		enum share share = share_at(row->key.stack);
		uint64_t count = row->value.count, frameless = 0;

		if (is_waiting(row->key.activity))
			continue;
		if (share == SHARE_GUEST) {
			frameless = MIN(row->value.tiers[IN_BUILTIN], count);
			add_to(&shares.interpreted, row->value.tiers[IN_INTERPRETER]);
			add_to(&shares.compiled, row->value.tiers[IN_COMPILED]);
		}
		add_to(&shares.samples[SHARE_BUILTINS], frameless);
		add_to(&shares.samples[share], count - frameless);
		add_to(&shares.total, count);
	}
	for (enum share share = 0; share < SHARES; share++)
		shares.is_known[share] = !(rec->unmeasured & share_measure(share));
	return shares;
}

char *say_shares(const struct shares *shares)
{
	char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);
	const char *before = "; not told apart: ";

	for (enum share share = 0; share < SHARES; share++)
		if (shares->is_known[share] && (share < SHARE_JIT || shares->samples[share]))
			fprintf(out, "%s%s %s", share ? ", " : "", share_words[share],
				say_share(share_of(shares->samples[share], shares->total)).text);
	for (enum share share = 0; share < SHARES; share++)
		if (!shares->is_known[share]) {
			fprintf(out, "%s%s", before, share_words[share]);
			before = ", ";
		}
	xmemstream_close(out);
	return text;
}

char *say_tiers(const struct shares *shares)
{
	double whole = (double)shares->interpreted + (double)shares->compiled;

	return xasprintf("interpreted %s, compiled %s",
			 say_share(share_of(shares->interpreted, whole)).text,
			 say_share(share_of(shares->compiled, whole)).text);
}
