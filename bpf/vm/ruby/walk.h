/* Walks the stack of the fiber that a Ruby thread is running. */
#pragma once

#include "bpf/vm/ruby/names.h"
#include "bpf/core/walk.h"
#include "bpf/tls.h"

/* The execution context that the thread runs, or 0. */
static __always_inline __u64 current_context(struct cursor *cursor, const struct thread_ref *thread)
{
	cursor_enter(cursor, thread);
	if (!cursor->context_slot)
		cursor->context_slot = tls_address(&vm.current_ec, thread);
	return cursor->context_slot ? peek_word(cursor->context_slot) : 0;
}

#define THREAD_STATE(w) current_context(cursor_of(w), &(w)->thread)

static __always_inline bool walk_begin(struct work *w, const struct thread_ref *thread)
{
	struct cursor *cursor = cursor_of(w);
	__u64 running = current_context(cursor, thread);

	if (!cursor_start(cursor, SUSPENDED_CONTEXT(thread) ?: running))
		return false;
	cursor->epoch = heap_epoch(cursor);
	return true;
}

static __always_inline __u32 frame_offset(struct cursor *cursor)
{
	__u64 position;

	if (cursor->next_pc) {
		cursor->frame.pc = cursor->next_pc + 8;
		cursor->next_pc = 0;
	}
	position = pc_position(cursor);
	if (position > cursor->code.words)
		return RUBY_NO_POSITION;
	return position ? position - 1 : 0;
}

static __always_inline enum step walk_step(struct work *w)
{
	struct cursor *cursor = cursor_of(w);
	bool hidden;
	int kind;

	if (settings.native && cursor->boundary_is_due) {
		cursor->boundary_is_due = false;
		return STEP_NATIVE_BOUNDARY;
	}
	kind = next_frame(w);
	cursor->boundary_is_due =
		kind == KIND_RUBY && cursor->environment.flags & vm.layout.magic.finish;
	if (kind == KIND_END)
		return STEP_END;
	if (kind == KIND_HIDDEN)
		return STEP_HIDDEN;
	w->frame.code = kind == KIND_FAILED ? 0 : frame_id(w, kind, false);
	w->frame.offset = 0;
	if (!w->frame.code)
		return STEP_FAILED;
	if (kind == KIND_C)
		return STEP_FRAME;
	w->frame.offset = frame_offset(cursor);
	hidden = cursor->in_clause;
	cursor->in_clause = is_merged_clause(cursor->code.type);
	return hidden ? STEP_HIDDEN : STEP_FRAME;
}
