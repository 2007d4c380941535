/* What all the programs for SDK targets share: reading a thread's block, and passing on names. */
#pragma once

#include "bpf/vm/sdk/abi.h"
#include "bpf/core/core.h"

VM_CONFIG(struct sdk_config);

struct sdk_shared sdk SEC(".data.sdk") = { 0 };

/* Probes stay in place across an exec, but the new program's numbers would not fit the old's. */
static __always_inline bool is_our_program(__u64 instance)
{
	__u64 ours = ONCE(sdk.instance) ?: __sync_val_compare_and_swap(&sdk.instance, 0, instance);

	return !ours || ours == instance;
}

/* Gives the head of the block at `address`, in w->local, or NULL. */
static __always_inline struct sdk_head *read_head(struct work *w, __u64 address)
{
	struct sdk_head *head = (struct sdk_head *)w->local;

	if (!peek(head, address)) {
		lose(LOSS_READ_FAILED, 1);
		return NULL;
	}
	return is_our_program(head->instance) ? head : NULL;
}

struct name_run {
	struct work *w;
	struct sdk_process process;
};

static long send_name_piece(__u32 i, struct name_run *run)
{
	struct piece_record *piece = &run->w->piece;
	__u64 sent = ONCE(sdk.names_sent), size = run->process.names_size - sent;

	if (sent >= run->process.names_size)
		return 1;
	barrier_var(size);
	if (size > PIECE_BYTES)
		size = PIECE_BYTES;
	ORDER_LOADS(&piece->address); /* another thread may have added the names */
	piece->kind = RECORD_NAMES;
	piece->offset = sent;
	if (bpf_probe_read_user(piece->bytes, size, (void *)(run->process.names + sent)) ||
	    !send(piece, __builtin_offsetof(struct piece_record, bytes) + size))
		return 1;
	__sync_val_compare_and_swap(&sdk.names_sent, sent, sent + size);
	return 0;
}

/* The VM only ever appends to its names. Sending what is new at each hit keeps them safe from its
 * exit; what does not fit now goes at a later hit. */
__noinline int send_names(struct work *w, __u64 process)
{
	struct name_run run = { w };

	if (w && peek(&run.process, process) && run.process.names_size > ONCE(sdk.names_sent))
		bpf_loop(SDK_NAME_BYTES / PIECE_BYTES, send_name_piece, &run, 0);
	return 0;
}

/* For the probes that are attached only to raise their semaphore. */
PROBE(on_switch)
{
}

/* This is no PROBE, because it matters also while the window is closed. */
SEC("uprobe") int on_finish(struct pt_regs *ctx)
{
	if (is_our_program(
		    peek_word(REGS_ARG1(ctx) + __builtin_offsetof(struct sdk_process, instance))))
		sdk.finished = 1;
	return 0;
}
