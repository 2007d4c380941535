/* The one aggregator of calls: a shadow stack for each thread, which turns enters and leaves into
 * counts, self times and total times by function. */
#pragma once

#include "bpf/core/core.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* settings.thread_slots */
	__type(key, __u32);
	__type(value, struct thread_state);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* settings.thread_slots */
	__uint(key_size, 4);
	__uint(value_size, 8); /* settings.depth frames */
} shadows SEC(".maps");

/* One value, so that a function's entry is found without a call. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 8); /* settings.function_slots of struct function_stats */
} functions SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* settings.map_entries, with settings.paths */
	__type(key, __u64);
	__type(value, struct path_stats);
} paths SEC(".maps");

struct shadow {
	struct thread_state *thread;
	struct shadow_frame *frames;
	struct function_stats *functions;
	__u32 slot;
};

static __always_inline bool shadow_open(struct shadow *s, __u32 slot)
{
	s->slot = slot;
	s->thread = bpf_map_lookup_elem(&threads, &slot);
	s->frames = bpf_map_lookup_elem(&shadows, &slot);
	s->functions = bpf_map_lookup_elem(&functions, &(__u32){ 0 });
	return s->thread && s->frames && s->functions;
}

/* NULL if `index` is past the limit, as 0 - 1 is. */
static __always_inline struct shadow_frame *frame_at(struct shadow_frame *frames, __u32 index)
{
	__u64 at = index;

	barrier_var(at);
	if (at >= settings.depth)
		return NULL;
	barrier_var(at); /* or clang may compute the address before the check */
	return &frames[at];
}

static __always_inline void credit(const struct shadow *s, __u32 function, __u64 count, __u64 self,
				   __u64 total)
{
	__u64 at = function;

	barrier_var(at);
	if (at >= settings.function_slots)
		return;
	barrier_var(at);
	if (count)
		__sync_fetch_and_add(&s->functions[at].count, count);
	if (self)
		__sync_fetch_and_add(&s->functions[at].self, self);
	if (total)
		__sync_fetch_and_add(&s->functions[at].total, total);
}

/* The callees of one path have neighbouring keys, so they do not meet in a cache. */
static __always_inline __u64 path_key(__u64 parent, __u32 function)
{
	__u64 hash = (parent + 0x2545f491) * 0xbf58476d1ce4e5b9ULL;

	return (hash ^ hash >> 31) + function;
}

/* Returns the path's key. Where the map is full, the caller's path stands in. */
__noinline long path_enter(__u64 parent, __u32 function, __u64 count)
{
	struct path_stats fresh = { .parent = parent, .function = function }, *stats;
	__u64 key = path_key(parent, function);

	stats = bpf_map_lookup_elem(&paths, &key);
	if (!stats) {
		bpf_map_update_elem(&paths, &key, &fresh, BPF_NOEXIST);
		stats = bpf_map_lookup_elem(&paths, &key);
	}
	if (!stats) {
		cut(CUT_PATH_LIMIT, count);
		return parent;
	}
	__sync_fetch_and_add(&stats->count, count);
	return key;
}

/* Gives the time since the last event to the innermost frame. */
static __always_inline void shadow_advance(struct shadow *s, __u64 time)
{
	struct thread_state *thread = s->thread;
	struct shadow_frame *top = frame_at(s->frames, thread->depth - 1);
	__u64 passed = time - thread->last_time;

	if ((__s64)passed <= 0)
		return;
	thread->last_time = time;
	thread->clock += passed;
	if (!top) {
		thread->outside += passed;
		return;
	}
	credit(s, top->function & SHADOW_FUNCTION, 0, passed, 0);
	if (settings.paths) {
		struct path_stats *stats = bpf_map_lookup_elem(&paths, &top->path);

		if (stats)
			__sync_fetch_and_add(&stats->self, passed);
	}
}

static __always_inline void shadow_pop(struct shadow *s, struct shadow_frame *top)
{
	struct thread_state *thread = s->thread;
	__u32 flags = top->function, function = flags & SHADOW_FUNCTION;

	if (flags & SHADOW_OUTERMOST)
		credit(s, function, 0, 0, thread->clock - top->start);
	if (flags & SHADOW_LISTED)
		thread->open[function % OPEN_SLOTS] = 0;
	if (flags & SHADOW_BARRIER)
		thread->base = top->level;
	thread->depth--;
}

/* The innermost frame of the running coroutine, if its level is `level` or deeper. Levels wrap. */
static __always_inline struct shadow_frame *frame_from_level(struct shadow *s, __u32 level)
{
	struct shadow_frame *top = frame_at(s->frames, s->thread->depth - 1);

	if (!top || s->thread->depth <= s->thread->base || (__s32)(top->level - level) < 0)
		return NULL;
	return top;
}

struct walk {
	struct shadow shadow;
	__u32 argument, found;
};

static long find_step(__u32 i, struct walk *walk)
{
	__u32 index = walk->shadow.thread->depth - 1 - i;
	struct shadow_frame *frame = frame_at(walk->shadow.frames, index);

	if (!frame)
		return 1;
	if ((frame->function & (SHADOW_FUNCTION | SHADOW_BARRIER)) != walk->argument)
		return 0;
	walk->found = index + 1;
	return 1;
}

/* The depth of the innermost open frame of a function, or 0. */
__noinline int shadow_find(__u32 slot, __u32 function)
{
	struct walk walk = { .argument = function };

	if (shadow_open(&walk.shadow, slot))
		bpf_loop(MAX_DEPTH, find_step, &walk, 0);
	return walk.found;
}

static long unwind_step(__u32 i, struct walk *walk)
{
	struct shadow s = walk->shadow;
	struct shadow_frame *top = frame_at(s.frames, s.thread->depth - 1);

	if (!top || s.thread->depth <= walk->argument)
		return 1;
	shadow_pop(&s, top);
	return 0;
}

/* Leaves frames until `depth` are left. */
__noinline int shadow_unwind(__u32 slot, __u32 depth)
{
	struct walk walk = { .argument = depth };

	if (shadow_open(&walk.shadow, slot))
		bpf_loop(MAX_DEPTH, unwind_step, &walk, 0);
	return 0;
}

static long leave_step(__u32 i, struct walk *walk)
{
	struct shadow s = walk->shadow;
	struct shadow_frame *top = frame_from_level(&s, walk->argument);

	if (top)
		shadow_pop(&s, top);
	return !top;
}

/* Leaves every frame of the running coroutine from `level` inwards. */
__noinline int shadow_leave(__u32 slot, __u32 level)
{
	struct walk walk = { .argument = level };

	if (shadow_open(&walk.shadow, slot))
		bpf_loop(MAX_DEPTH, leave_step, &walk, 0);
	return 0;
}

/* `count` is 1 for a call, and 0 for a frame that only goes on. False past the depth limit: the
 * call is counted, and its time goes to the deepest frame that fits. */
static __always_inline bool shadow_push(struct shadow *s, __u32 function, __u32 level, __u64 count)
{
	struct thread_state *thread = s->thread;
	struct shadow_frame *frame;
	__u32 *open, flags = 0;

	if (__builtin_expect(function - 1 >= settings.function_slots - 1, 0)) {
		cut(CUT_FUNCTION_LIMIT, count);
		function = 0;
	}
	credit(s, function, count, 0, 0);
	frame = frame_at(s->frames, thread->depth);
	if (__builtin_expect(!frame, 0)) {
		cut(CUT_DEPTH, count);
		return false;
	}
	/* A function that shares a slot is entered after the slot's holder and left before it, so
	 * an empty slot proves that none of its functions is open. */
	open = &thread->open[function % OPEN_SLOTS];
	if (!*open) {
		*open = function + 1;
		flags = SHADOW_OUTERMOST | SHADOW_LISTED;
	} else if (__builtin_expect(*open != function + 1, 0) && !shadow_find(s->slot, function)) {
		flags = SHADOW_OUTERMOST;
	}
	if (settings.paths) {
		struct shadow_frame *caller = frame_at(s->frames, thread->depth - 1);
		__u64 parent = caller ? caller->path : 0;

		frame->path = path_enter(parent, function, count);
		flags |= frame->path == parent ? SHADOW_NO_PATH : 0;
	}
	frame->start = thread->clock;
	frame->level = level;
	frame->function = function | flags;
	thread->depth++;
	return true;
}

/* Forgets the open frames, when what the thread did since its last event is unknown. */
static __always_inline void shadow_restart(struct shadow *s, __u64 time)
{
	shadow_unwind(s->slot, 0);
	s->thread->last_time = time;
	s->thread->excess = 0;
}
