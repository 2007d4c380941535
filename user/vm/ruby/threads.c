/* Ruby's threads and fibers, as the VM itself keeps them. */
#include "proc/heap.h"
#include "vm/ruby/ruby.h"

#define MAX_QUEUED 4096
#define MAX_FIBERS (1 << 20)

/* The threads of one ractor that wait for its GVL. */
struct queue {
	uint64_t ractor, owner;
	address_list threads;
};

static void read_queue(const struct instance *instance, uint64_t ractor, struct queue *queue)
{
	const struct ruby_build *ruby = ruby_build_of(&instance->vm);
	uint64_t head = ractor + ruby->layout.gvl_queue;

	queue->ractor = ractor;
	queue->owner = process_word(instance->proc, ractor + ruby->layout.gvl_owner);
	queue->threads.count = 0;
	for (uint64_t node = process_word(instance->proc, head);
	     node && node != head && queue->threads.count < MAX_QUEUED;
	     node = process_word(instance->proc, node))
		vec_push(&queue->threads, node - ruby->layout.thread.in_queue);
}

static bool is_queued(const struct queue *queue, uint64_t thread)
{
	vec_each(queued, &queue->threads)
		if (*queued == thread)
			return true;
	return false;
}

/* Ruby sleeps and locks by polling or on a condition variable, whichever is free. Since 3.3 it may
 * do the same for I/O, which it does in a blocking region. */
static enum activity refine_wait(const struct instance *instance, uint64_t thread,
				 enum activity activity)
{
	const __auto_type at = &ruby_build_of(&instance->vm)->layout.thread;
	const struct process *proc = instance->proc;
	uint64_t status = process_word(proc, thread + at->status_bit / 8) >> at->status_bit % 8 &
			  ((1 << at->status_bits) - 1);

	if (process_word(proc, thread + at->blocking_region_buffer))
		return activity;
	if (process_word(proc, thread + at->locking_mutex) || status == at->stopped_forever)
		return WAIT_LOCK;
	return status == at->stopped ? WAIT_SLEEP : activity;
}

/* A patch release may have moved these fields, of which the name is the last. It is nil or a
 * String. */
static bool fits_layout(const struct instance *instance, uint64_t thread, uint64_t ec)
{
	const struct ruby_build *ruby = ruby_build_of(&instance->vm);
	uint64_t name = process_word(instance->proc, thread + ruby->layout.thread.name);

	return process_word(instance->proc, thread + ruby->layout.ec) == ec &&
	       (name == ruby->layout.nil ||
		(process_word(instance->proc, name) & ruby->config.layout.type.mask) ==
			ruby->config.layout.type.string);
}

void ruby_threads(struct instance *instance, struct guest_thread *threads, size_t count)
{
	const struct ruby_build *ruby = ruby_build_of(&instance->vm);
	const struct process *proc = instance->proc;
	struct queue queue = { 0 };

	for (struct guest_thread *guest = threads; guest < threads + count; guest++) {
		uint64_t thread = guest->state ? process_word(proc, guest->state +
									    ruby->layout.thread_ptr)
					       : 0,
			 ractor;

		if (!thread || !fits_layout(instance, thread, guest->state))
			continue;
		ractor = process_word(proc, thread + ruby->layout.thread.ractor);
		if (ractor != queue.ractor)
			read_queue(instance, ractor, &queue);
		guest->holds_gil = queue.owner == thread;
		if (guest->activity > WAIT_CPU && guest->activity <= WAIT_SLEEP)
			guest->activity = is_queued(&queue, thread)
						  ? WAIT_GIL
						  : refine_wait(instance, thread, guest->activity);
		if (guest->wants_name)
			guest->name = ruby_read_string(
				instance, process_word(proc, thread + ruby->layout.thread.name));
	}
	vec_free(&queue.threads);
}

/* Ruby has no list of fibers. But each holds its execution context, which points back to it. */
struct fiber_search {
	uint64_t distance; /* from a fiber to that pointer */
	address_list pointers;
};

static void find_fibers(void *context, uint64_t address, const uint64_t *words, size_t count)
{
	struct fiber_search *search = context;

	for (size_t i = 0; i < count; i++, address += sizeof(*words))
		if (words[i] + search->distance == address && search->pointers.count < MAX_FIBERS)
			vec_push(&search->pointers, address);
}

/* One that has ended, or been freed, has no stack. */
static void add_fiber(const struct instance *instance, uint64_t ec,
		      const struct guest_thread *threads, const uint64_t *owners, size_t count,
		      task_list *tasks)
{
	const struct ruby_build *ruby = ruby_build_of(&instance->vm);
	uint64_t owner = process_word(instance->proc, ec + ruby->layout.thread_ptr);
	struct guest_task task = { 0 };
	size_t i = 0;

	while (i < count && owners[i] != owner)
		i++;
	if (!owner || i == count || threads[i].state == ec ||
	    !process_word(instance->proc, ec + ruby->config.layout.ec.vm_stack))
		return;
	task.name = xasprintf("Fiber %#lx", ec);
	task.tid = threads[i].tid;
	vec_push(&task.contexts, ec);
	vec_push(tasks, task);
}

bool ruby_fibers(struct instance *instance, const struct guest_thread *threads, size_t count,
		 task_list *tasks)
{
	const struct ruby_build *ruby = ruby_build_of(&instance->vm);
	uint64_t *owners = xcalloc(count, sizeof(*owners));
	struct fiber_search search = { 0 };
	bool whole;

	for (size_t i = 0; i < count; i++) {
		uint64_t pointer = threads[i].state + ruby->layout.fiber_ptr;

		if (!threads[i].state)
			continue;
		owners[i] =
			process_word(instance->proc, threads[i].state + ruby->layout.thread_ptr);
		search.distance =
			search.distance ?: pointer - process_word(instance->proc, pointer);
	}
	whole = search.distance && heap_scan(instance->proc, find_fibers, &search);
	vec_each(pointer, &search.pointers)
		add_fiber(instance, *pointer - ruby->layout.fiber_ptr, threads, owners, count,
			  tasks);
	whole &= search.pointers.count < MAX_FIBERS;
	vec_free(&search.pointers);
	free(owners);
	return whole;
}
