/* Samples native stacks. */
#include "bpf/core/sample.h"
#include "bpf/vm/native/walk.h"

SAMPLER(sample_native_stack)
{
	if (sample_begin(w))
		sample_frames(w, WORK_NONE);
	sample_count(w, true);
}
