/* Lists asyncio's tasks, each with its chain of awaits and the tasks that wait for it. No header
 * has the layout of a task, so its fields are found by the types that they hold. */
#include "arch/insn.h"
#include "vm/cpython/objects.h"

#define WORD sizeof(uint64_t)
#define MAX_TASKS (1 << 20)
#define MAX_AWAITS 1024
#define TASK_WORDS 32
#define MAX_HOPS 24	  /* from a task, through callbacks, to a future that another awaits */
#define MAX_FOLLOWED 4096 /* objects, for one task */
#define CALLBACK_WORDS \
	4 /* a future starts with its loop, a callback, its context, and more callbacks */

struct task {
	uint64_t address, awaited; /* the future that it waits for */
	size_t index;		   /* in the list */
};

struct lister {
	struct py *py;
	const struct guest_thread *threads;
	size_t thread_count;
	task_list *list;
	VEC(struct task) tasks;
	uint64_t node_offset, coroutine_offset;
	struct py_name thread_id, parent_task;
	unsigned followed;
};

/* Up to 3.13, and for tasks written in Python, there are sets of them or of weak references. */
static void find_in_module(struct py *py, uint64_t module, address_list *found)
{
	static const char *const weak_sets[] = { "_all_tasks", "_scheduled_tasks" };

	for (size_t i = 0; i < ARRAY_SIZE(weak_sets); i++)
		py_members(py,
			   py_attribute(py, py_attribute(py, module, PY_NAME(weak_sets[i])),
					PY_NAME("data")),
			   found);
	vec_each(reference, found)
		*reference = py_word(py, *reference + py->of.referent);
	py_members(py, py_attribute(py, module, PY_NAME("_eager_tasks")), found);
}

/* Since 3.14 each thread has a circular list, through a node inside the tasks. */
static void find_in_thread(struct lister *lister, uint64_t state, address_list *found)
{
	struct py *py = lister->py;
	uint64_t head = state + py->of.tasks_head;

	for (uint64_t node = py_word(py, head); node && node != head && found->count < MAX_TASKS;
	     node = py_word(py, node)) {
		for (uint64_t offset = WORD; !lister->node_offset && offset < TASK_WORDS * WORD;
		     offset += WORD)
			if (py_kind(py, node - offset) == PY_TASK)
				lister->node_offset = offset;
		vec_push(found, node - lister->node_offset);
	}
}

enum progress {
	FINISHED,
	UNSTARTED,
	SUSPENDED,
	RUNNING,
};

static enum progress read_generator(const struct py *py, uint64_t generator, uint64_t *frame)
{
	const struct process *proc = py->instance->proc;
	uint8_t state;

	if (py->of.generator.frame) {
		*frame = py_word(py, generator + py->of.generator.frame);
		if (!*frame || py_word(py, *frame + py->at->frame.previous))
			return *frame ? RUNNING : FINISHED;
		return (int32_t)py_word(py, *frame + py->at->frame.instruction) < 0 ? UNSTARTED
										    : SUSPENDED;
	}
	*frame = generator + py->of.generator.inner_frame;
	state = process_number(proc, generator + py->of.generator.state, sizeof(state));
	if (state == py->of.generator.created || state == py->of.generator.executing)
		return state == py->of.generator.created ? UNSTARTED : RUNNING;
	return (int8_t)state < (int8_t)py->of.generator.executing ? SUSPENDED : FINISHED;
}

/* What a suspended frame awaits is the last thing on its stack, but for a word that is no object.
 */
static uint64_t awaited_by_frame(struct py *py, uint64_t frame)
{
	uint64_t top = py->of.stack.base ? py_word(py, frame + py->of.stack.base)
					 : frame + py->of.stack.locals,
		 object;

	if (py->of.stack.top)
		top = py_word(py, frame + py->of.stack.top);
	else
		top += WORD * (uint32_t)py_word(py, frame + py->of.stack.depth);
	object = CPYTHON_UNTAGGED(py_word(py, top - WORD));
	if (!py_word(py, object))
		object = CPYTHON_UNTAGGED(py_word(py, top - 2 * WORD));
	return py_kind(py, object) == PY_WRAPPER ? py_word(py, object + py->of.head) : object;
}

static void follow_awaits(struct py *py, uint64_t generator, struct guest_task *task)
{
	enum progress progress = SUSPENDED;
	address_list frames = { 0 };
	uint64_t frame;

	while (progress == SUSPENDED && frames.count < MAX_AWAITS &&
	       py_kind(py, generator) == PY_GENERATOR) {
		progress = read_generator(py, generator, &frame);
		if (progress == SUSPENDED || progress == UNSTARTED)
			vec_push(&frames, frame);
		generator = awaited_by_frame(py, frame);
	}
	while (frames.count)
		vec_push(&task->contexts, frames.items[--frames.count]);
	vec_free(&frames);
}

static uint32_t thread_running(const struct lister *lister, uint64_t wanted)
{
	const struct py *py = lister->py;

	for (size_t i = 0; i < lister->thread_count; i++) {
		uint64_t state = lister->threads[i].state;
		uint64_t holder = state && py->at->state.cframe_previous
					  ? py_word(py, state + py->at->state.cframe)
					  : state;
		uint64_t frame = holder ? py_word(py, holder + py->at->state.current_frame) : 0;

		for (int depth = 0; frame && depth < MAX_DEPTH;
		     depth++, frame = py_word(py, frame + py->at->frame.previous))
			if (frame == wanted)
				return lister->threads[i].tid;
	}
	return 0;
}

static uint32_t thread_of_loop(struct lister *lister, uint64_t loop)
{
	uint64_t id = py_attribute(lister->py, loop, &lister->thread_id);

	for (size_t i = 0; id && i < lister->thread_count; i++)
		if (is_thread_handle(py_number(lister->py, id, true), lister->threads[i].ref->tls))
			return lister->threads[i].tid;
	return 0;
}

struct task_fields {
	uint64_t loop, awaited, coroutine, name;
};

/* In C the last three lie side by side. */
static struct task_fields read_fields(struct lister *lister, uint64_t task)
{
	struct py *py = lister->py;
	enum py_kind kind = py_kind(py, task);
	uint64_t at;

	if (kind == PY_PURE_TASK)
		return (struct task_fields){ py_attribute(py, task, PY_NAME("_loop")),
					     py_attribute(py, task, PY_NAME("_fut_waiter")),
					     py_attribute(py, task, PY_NAME("_coro")),
					     py_attribute(py, task, PY_NAME("_name")) };
	for (at = py->of.head;
	     kind == PY_TASK && !lister->coroutine_offset && at < TASK_WORDS * WORD; at += WORD) {
		enum py_kind next = py_kind(py, py_word(py, task + at + WORD));

		if (py_kind(py, py_word(py, task + at)) == PY_GENERATOR &&
		    (next == PY_STR || next == PY_INT))
			lister->coroutine_offset = at;
	}
	if (kind != PY_TASK || !lister->coroutine_offset)
		return (struct task_fields){ 0 };
	at = task + lister->coroutine_offset;
	return (struct task_fields){ py_word(py, task + py->of.head), py_word(py, at - WORD),
				     py_word(py, at), py_word(py, at + WORD) };
}

static void add_task(struct lister *lister, uint64_t address)
{
	struct task_fields fields = read_fields(lister, address);
	struct guest_task task = { 0 };
	struct py *py = lister->py;
	uint64_t frame = 0;
	enum progress progress = py_kind(py, fields.coroutine) == PY_GENERATOR
					 ? read_generator(py, fields.coroutine, &frame)
					 : SUSPENDED;

	if (!fields.coroutine || progress == FINISHED)
		return;
	/* Since 3.12 a task keeps only its number, until its name is asked for. */
	task.name = py_kind(py, fields.name) == PY_INT ? xasprintf("Task-%lu", py_number(py, fields.name, false)) : py_text(py, fields.name) ?: xstrdup("[unknown]");
	task.is_running = progress == RUNNING;
	task.tid = task.is_running ? thread_running(lister, frame)
				   : thread_of_loop(lister, fields.loop);
	if (!task.is_running)
		follow_awaits(py, fields.coroutine, &task);
	vec_push(&lister->tasks, (struct task){ address, fields.awaited, lister->list->count });
	vec_push(lister->list, task);
}

static int compare_awaited(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return (a->awaited > b->awaited) - (a->awaited < b->awaited);
}

static void add_waiter(struct guest_task *task, size_t waiter)
{
	vec_each(known, &task->awaited_by)
		if (*known == waiter)
			return;
	vec_push(&task->awaited_by, waiter);
}

/* False if no task waits for the future. */
static bool add_waiters_of(struct lister *lister, uint64_t future, struct guest_task *task)
{
	const struct task *first = lister->tasks.items, *end = first + lister->tasks.count;
	const struct task *found = bsearch(&(struct task){ .awaited = future }, first,
					   lister->tasks.count, sizeof(*first), compare_awaited);

	while (found && found > first && found[-1].awaited == future)
		found--;
	for (const struct task *waiter = found; waiter && waiter < end && waiter->awaited == future;
	     waiter++)
		add_waiter(task, waiter->index);
	return found;
}

static void add_parent(struct lister *lister, uint64_t parent, struct guest_task *task)
{
	if (parent)
		vec_each(known, &lister->tasks)
			if (known->address == parent)
				add_waiter(task, known->index);
}

/* gather(), wait() and shield() hang a callback on a task, which holds the future that their caller
 * awaits. A TaskGroup's is a method of the group. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by `hops`
static void follow(struct lister *lister, uint64_t object, struct guest_task *task, unsigned hops)
{
	struct py *py = lister->py;
	enum py_kind kind = hops < MAX_HOPS && lister->followed++ < MAX_FOLLOWED
				    ? py_kind(py, object)
				    : PY_OTHER;
	address_list next = { 0 };

	if (kind == PY_LIST || kind == PY_TUPLE)
		py_members(py, object, &next);
	if (kind == PY_FUNCTION)
		vec_push(&next, py_word(py, object + py->of.closure));
	if (kind == PY_CELL && py_kind(py, py_word(py, object + py->of.cell)) == PY_FUTURE)
		vec_push(&next, py_word(py, object + py->of.cell));
	if (kind == PY_PARTIAL) /* a function, then its arguments */
		vec_push(&next, py_word(py, object + py->of.head + WORD));
	if (kind == PY_METHOD)
		add_parent(lister,
			   py_attribute(py, py_word(py, object + py->of.method_self),
					&lister->parent_task),
			   task);
	if (kind == PY_FUTURE ? !add_waiters_of(lister, object, task) : kind == PY_TASK && !hops)
		for (uint64_t i = 1; i < CALLBACK_WORDS; i++)
			vec_push(&next, py_word(py, object + py->of.head + i * WORD));
	vec_each(inner, &next)
		follow(lister, *inner, task, hops + 1);
	vec_free(&next);
}

bool py_list_tasks(struct py *py, uint64_t state, const struct guest_thread *threads, size_t count,
		   task_list *tasks)
{
	struct lister lister = { py,
				 threads,
				 count,
				 tasks,
				 .thread_id.text = "_thread_id",
				 .parent_task.text = "_parent_task" };
	address_list found = { 0 };
	bool whole;

	find_in_module(py, py_module(py, state, "asyncio.tasks"), &found);
	for (size_t i = 0; py->of.tasks_head && i < count; i++)
		if (threads[i].state)
			find_in_thread(&lister, threads[i].state, &found);
	vec_each(address, &found)
		add_task(&lister, *address);
	if (lister.tasks.count)
		qsort(lister.tasks.items, lister.tasks.count, sizeof(struct task), compare_awaited);
	vec_each(task, &lister.tasks) {
		lister.followed = 0;
		add_waiters_of(&lister, task->address, &tasks->items[task->index]);
		follow(&lister, task->address, &tasks->items[task->index], 0);
	}
	whole = found.count < MAX_TASKS;
	vec_free(&lister.tasks);
	vec_free(&found);
	return whole;
}
