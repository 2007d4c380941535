/* Opcode counts of SDK targets. The VM's counters only grow, so folding a batch is keeping their
 * latest values, where they outlive the VM. */
#include "bpf/vm/sdk/common.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* settings.thread_slots */
	__type(key, __u32);
	__type(value, struct sdk_counts);
} op_counts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 4 * SDK_MAX_CELLS / SDK_PAGE_CELLS);
	__type(key, struct cell_page_key);
	__type(value, struct cell_page);
} cell_pages SEC(".maps");

PROBE(on_ops)
{
	struct sdk_head *head = read_head(w, REGS_ARG1(ctx));
	struct sdk_counts *counts;

	if (!head)
		return;
	counts = bpf_map_lookup_elem(&op_counts, &head->index);
	if (!counts)
		lose(LOSS_THREAD_LIMIT, 1);
	else if (!peek(counts, REGS_ARG1(ctx) + __builtin_offsetof(struct sdk_thread, counts)))
		lose(LOSS_READ_FAILED, 1);
}

#define ALLOCATION_TRIES 4096

struct page_run {
	struct work *w;
	struct cell_page_key key;
	long result;
};

/* The kernel refills BPF's allocator from an interrupt, which a burst of new pages can outrun. */
static long store_page(__u32 i, struct page_run *run)
{
	run->result = bpf_map_update_elem(&cell_pages, &run->key, run->w->batch, BPF_ANY);
	return run->result == 0;
}

static long fold_page(__u32 page, struct work **context)
{
	struct work *w = *context;
	struct sdk_head *head = (struct sdk_head *)w->local;
	struct page_run run = { w, { head->index, page } };
	__u64 cells = head->cell_count - page * SDK_PAGE_CELLS;
	__u64 address = head->cells + page * sizeof(struct cell_page);

	barrier_var(cells);
	if (cells >= SDK_PAGE_CELLS)
		cells = SDK_PAGE_CELLS;
	else /* a read that fails clears its buffer */
		bpf_probe_read_user(w->batch, sizeof(struct cell_page), NULL);
	if (bpf_probe_read_user(w->batch, cells * sizeof(struct sdk_cell), (void *)address)) {
		lose(LOSS_READ_FAILED, 1);
		return 0;
	}
	bpf_loop(ALLOCATION_TRIES, store_page, &run, 0);
	if (run.result)
		lose(LOSS_MAP_FULL, 1);
	return run.result != 0;
}

PROBE(on_cells)
{
	struct sdk_head *head = read_head(w, REGS_ARG1(ctx));

	if (!head || head->cell_count > SDK_MAX_CELLS)
		return;
	work_charge(w, (SDK_OP_BATCH + 16ULL * head->cell_count) * vm.cell_ns);
	send_names(w, head->process);
	bpf_loop((head->cell_count + SDK_PAGE_CELLS - 1) / SDK_PAGE_CELLS, fold_page, &w, 0);
}
