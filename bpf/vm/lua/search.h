/* Lua has no global or thread-local variable that leads to the running state: each function is
 * handed it. So the state is looked for among the thread's registers and the words of its stack. */
#pragma once

#include "bpf/core/core.h"

#define SEARCH_CHUNK_WORDS 16
#define SEARCH_CHUNKS 128
#define MAX_STACK_BYTES (1 << 20) /* from the stack pointer to where the VM was entered */
#define LOWEST_HEAP 0x10000
#define ADDRESS_BITS 48

struct search {
	__u64 state; /* the innermost so far, or 0 */
	__u64 entry; /* where on the stack that one was entered; the search ends there */
	__u64 last;  /* the word that was looked at before */
	__u64 at;
	__u64 chunk[SEARCH_CHUNK_WORDS];
};

/* The walker defines these. The second looks at a word that may be a pointer to a state, and calls
 * search_found() if it is one that runs on this thread. */
static __always_inline struct search *search_of(struct work *w);
static __always_inline void search_consider(struct work *w, __u64 word);

static __always_inline bool is_on_own_stack(const struct work *w, __u64 address)
{
	return address - REGS_STACK(&w->thread.regs) < MAX_STACK_BYTES;
}

/* An entry of 0 says that no state can lie further in. */
static __always_inline void search_found(struct search *search, __u64 state, __u64 entry)
{
	if (search->state && entry >= search->entry)
		return;
	search->state = state;
	search->entry = entry;
}

__noinline int search_word(struct work *w, __u64 word)
{
	if (!w || word % sizeof(word) || word < LOWEST_HEAP || word >> ADDRESS_BITS ||
	    word == search_of(w)->state || word == search_of(w)->last)
		return 0;
	search_of(w)->last = word;
	search_consider(w, word);
	return 0;
}

static long search_register(__u32 index, struct work **context)
{
	struct work *w = *context;

	search_word(w, REGS_NUMBERED(&w->thread.regs, index));
	return !search_of(w)->entry;
}

/* A chunk is aligned, so that it never reaches into a page that is not there. */
static long search_stack(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct search *search = search_of(w);
	__u64 slot = search->at / sizeof(__u64) % SEARCH_CHUNK_WORDS;

	if (search->at >= search->entry ||
	    ((!index || !slot) && !peek(&search->chunk, search->at & -sizeof(search->chunk))))
		return 1;
	search->at += sizeof(__u64);
	search_word(w, search->chunk[slot]);
	return 0;
}

/* The state that the thread runs, or 0. */
static __always_inline __u64 search_state(struct work *w)
{
	struct search *search = search_of(w);
	struct work *context = w;

	search->state = search->last = 0;
	search->entry = -1;
	search->at = REGS_STACK(&w->thread.regs);
	bpf_loop(NUMBERED_REGISTERS, search_register, &context, 0);
	bpf_loop(SEARCH_CHUNKS * SEARCH_CHUNK_WORDS, search_stack, &context, 0);
	return search->state;
}
