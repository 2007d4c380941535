/* The calls of SDK targets add up in each scratch slot, with no atomics and no hash map. An entry
 * goes to the maps when another needs its place, or when the loader is about to read them. */
#pragma once

#include "bpf/vm/sdk/batch.h"

#define CACHE_SLOTS 1024

struct cached_stats {
	__u64 key; /* a path's with settings.paths, else a function */
	struct function_stats stats;
};

/* Lies in work.batch. */
struct cached_batch {
	struct batch batch;
	struct cached_stats cache[CACHE_SLOTS];
};

_Static_assert(sizeof(struct cached_batch) <= sizeof(((struct work *)0)->batch), "it must fit");

static __always_inline struct cached_stats *cache_slot(struct batch *batch, __u64 key)
{
	return &((struct cached_batch *)batch)->cache[key % CACHE_SLOTS];
}

static __always_inline bool has_stats(const struct cached_stats *slot)
{
	return slot->stats.count | slot->stats.self | slot->stats.total;
}

__noinline int cache_evict(struct cached_stats *slot)
{
	struct shadow s = { .functions = bpf_map_lookup_elem(&functions, &(__u32){ 0 }) };
	struct path_stats *path;
	__u64 key;

	if (!slot || !s.functions || !has_stats(slot))
		return 0;
	key = slot->key;
	if (settings.paths && (path = bpf_map_lookup_elem(&paths, &key))) {
		__sync_fetch_and_add(&path->count, slot->stats.count);
		__sync_fetch_and_add(&path->self, slot->stats.self);
		key = path->function;
	}
	credit(&s, key, slot->stats.count, slot->stats.self, slot->stats.total);
	slot->stats = (struct function_stats){ 0 };
	return 0;
}

/* A path must be in the map already. */
static __always_inline struct function_stats *cached(struct batch *batch, __u64 key)
{
	struct cached_stats *slot = cache_slot(batch, key);

	if (__builtin_expect(slot->key != key, 0)) {
		cache_evict(slot);
		slot->key = key;
	}
	return &slot->stats;
}

static long evict_step(__u32 index, struct work **w)
{
	struct cached_stats *slot = cache_slot((struct batch *)(*w)->batch, index);

	if (has_stats(slot))
		cache_evict(slot);
	return 0;
}

/* The loader runs this on each scratch slot. It returns 1 if a hit is using that. */
SEC("raw_tp") int empty_cache(struct bpf_raw_tracepoint_args *ctx)
{
	struct work *w = bpf_map_lookup_elem(&works, &(__u32){ ctx->args[0] });

	if (!work_take(w))
		return 1;
	bpf_loop(CACHE_SLOTS, evict_step, &w, 0);
	work_drop(w);
	return 0;
}
