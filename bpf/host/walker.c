/* Compiled once for each VM, after its walk.h, with OBJECT as the name of its BPF object. */
#include "bpf/core/walk.h"
#include "host/walker.h"

#ifndef THREAD_STATE
#define THREAD_STATE(w) 0
#endif

static struct work work;

static void prepare(const struct walk_setup *setup, const struct thread_ref *thread)
{
	if (setup->config_size)
		__builtin_memcpy(&vm, setup->config, sizeof(vm));
	settings = *setup->settings;
	shared = (struct shared){ .process = { thread->bias, .generation = setup->generation },
				  .first_region = setup->first_region };
	settings.native &= !thread->context;
	work.thread = *thread;
}

static const struct stack_record *walk(const struct walk_setup *setup,
				       const struct thread_ref *thread)
{
	prepare(setup, thread);
	if (walk_open(&work, &work.thread))
		work.stack.end = unwound_end(&work, walk_frames(&work));
	return &work.stack;
}

static __u64 find_state(const struct walk_setup *setup, const struct thread_ref *thread)
{
	prepare(setup, thread);
	return THREAD_STATE(&work);
}

static const struct walker walker = { OBJECT, walk, find_state };
static const struct walker *const entry __attribute__((used, section("walkers"))) = &walker;
