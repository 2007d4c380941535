/* Remembers which guest frames a machine frame stands for, where that takes many reads to work
 * out. Most of a sample's frames were in the samples before it. */
#pragma once

#include "bpf/core/tally.h"

#define MEMO_ENTRIES 8192
#define MEMO_FRAMES 4
#define MEMO_AGE_BITS 32 /* an entry lasts up to four seconds */

/* Several CPUs may write one at once, which `check` shows. */
struct memo_entry {
	__u64 check;
	__u32 count, fact;
	struct raw_frame frames[MEMO_FRAMES];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MEMO_ENTRIES);
	__type(key, __u32);
	__type(value, struct memo_entry);
} memos SEC(".maps");

static __always_inline struct memo_entry *memo_entry(__u64 question)
{
	return bpf_map_lookup_elem(&memos, &(__u32){ question % MEMO_ENTRIES });
}

static __always_inline __u64 memo_check(__u64 question, const struct memo_entry *entry)
{
	__u64 check = mix(question + entry->count, entry->fact);

	for (int i = 0; i < MEMO_FRAMES; i++)
		check = mix(check + entry->frames[i].offset, entry->frames[i].code);
	return check;
}

/* Keeps the frames that have been pushed since the last question that had no answer. A walker calls
 * it before it goes on to another machine frame. */
__noinline int memo_settle(struct work *w)
{
	struct memo_entry fresh, *entry;
	__u64 from;

	if (!w || !w->memo.question)
		return 0;
	from = ONCE(w->memo.from);
	barrier_var(from);
	entry = memo_entry(w->memo.question);
	fresh.count = w->stack.depth - from;
	fresh.fact = w->memo.fact;
	if (entry && fresh.count <= MEMO_FRAMES && from <= MAX_DEPTH - MEMO_FRAMES) {
		__builtin_memcpy(fresh.frames, &w->stack.frames[from], sizeof(fresh.frames));
		fresh.check = memo_check(w->memo.question, &fresh);
		*entry = fresh;
	}
	w->memo.question = 0;
	return 0;
}

/* Pushes the frames for a hash of all that they depend on, and sets w->memo.fact; or is false. It
 * answers only for a sample, and only after its first frame that has a tier. */
__noinline int memo_recall(struct work *w, __u64 question)
{
	struct memo_entry known, *entry;

	if (!w || !w->memo.age || !w->tier || w->stack.depth + MEMO_FRAMES > stack_room())
		return false;
	question = mix(question, w->memo.age);
	if (!(entry = memo_entry(question)))
		return false;
	known = *entry;
	if (known.check != memo_check(question, &known)) {
		w->memo.question = question;
		w->memo.from = w->stack.depth;
		return false;
	}
#pragma unroll
	for (__u32 i = 0; i < MEMO_FRAMES; i++)
		if (i < known.count)
			stack_push(w, known.frames[i].code, known.frames[i].offset);
	w->memo.fact = known.fact;
	return true;
}

/* The loader forgets names with each generation. */
static __always_inline void memo_begin(struct work *w)
{
	w->memo.age = mix(w->started_ns >> MEMO_AGE_BITS, own_generation());
}
