/* Samples native stacks. */
#include "bpf/core/sample.h"
#include "bpf/vm/native/walk.h"

SAMPLER(sample_native_stack)
{
	struct count_key key = { 0 };

	stack_begin(w);
	walk_stack(w, thread_at_tick(w));
	tally_stack(w, &key, 1);
}
