/* The samplers of Lua and of LuaJIT. The walker defines walk_of(), next_function(),
 * identify_function(), current_line(), current_tier() and current_op(). */
#pragma once

#include "bpf/core/sample.h"

#define MAX_BUILTINS_INSIDE 256 /* frames that lie inside the innermost one of Lua code */

SAMPLER(sample_stack)
{
	if (sample_begin(w)) {
		w->tier = current_tier(w);
		sample_frames(w, WORK_NONE);
	}
	sample_count(w, false);
}

struct function_search {
	struct work *w;
	enum step step;
};

/* A builtin's time is that of the opcode that called it. */
static long find_lua_function(__u32 index, struct function_search *search)
{
	search->step = next_function(search->w);
	if (search->step == STEP_FRAME && !walk_of(search->w)->function.proto)
		search->step = STEP_HIDDEN;
	return search->step != STEP_HIDDEN;
}

SAMPLER(sample_op)
{
	struct function_search search = { w, STEP_FAILED };
	__u32 place = NO_INSTRUCTION;
	__u64 op = 0;

	if (walk_begin(w, thread_at_tick(w)))
		bpf_loop(MAX_BUILTINS_INSIDE, find_lua_function, &search, 0);
	if (search.step == STEP_END) {
		cut(CUT_NO_GUEST_FRAME, w->weight);
	} else if (search.step != STEP_FRAME || !(op = current_op(w, &place))) {
		lose(LOSS_READ_FAILED, w->weight);
	} else {
		__u32 line = settings.by_place ? current_line(w) : 0;

		tally_op(w, op, settings.by_function ? identify_function(w) : 0, line, place);
	}
}
