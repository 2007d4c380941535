/* Guesses who called the running function, from the words on top of its stack. A stale word can
 * mislead it, so it only sorts samples, and never makes a frame. */
#pragma once

#include "bpf/core/core.h"

#define CALLER_WORDS 64

struct caller_search {
	__u64 *words;
	__u64 starts[2], sizes[2];
	__u64 found;
};

static long find_caller(__u32 index, struct caller_search *search)
{
	__u64 word = CODE_ADDRESS(search->words[index % CALLER_WORDS]);

	if ((word - search->starts[0] >= search->sizes[0] &&
	     word - search->starts[1] >= search->sizes[1]) ||
	    call_before(peek_word(word - sizeof(word))) == CALL_NONE)
		return 0;
	search->found = word;
	return 1;
}

/* The first return address into either of two ranges of code, or 0. It takes w->piece.bytes. */
__noinline __u64 nearest_return(struct work *w, __u64 start, __u64 size, __u64 other,
				__u64 other_size)
{
	struct caller_search search = { NULL, { start, other }, { size, other_size } };

	if (!w || bpf_probe_read_user(w->piece.bytes, CALLER_WORDS * sizeof(__u64),
				      (void *)REGS_STACK(&w->thread.regs)))
		return 0;
	/* A function that calls none may not have saved it. */
	if (HAS_LINK_REGISTER && (REGS_LINK(&w->thread.regs) - start < size ||
				  REGS_LINK(&w->thread.regs) - other < other_size))
		return REGS_LINK(&w->thread.regs);
	search.words = (__u64 *)w->piece.bytes;
	bpf_loop(CALLER_WORDS, find_caller, &search, 0);
	return search.found;
}
