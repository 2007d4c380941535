/* Lists suspended greenlets. Nothing keeps a list of them, so the heap is searched for objects of
 * their types. Each points to a struct in C++ that holds its innermost frame while it is suspended.
 */
#include "proc/heap.h"
#include "vm/cpython/objects.h"

#define WORD sizeof(uint64_t)
#define MAX_TYPES 256
#define MAX_GREENLETS (1 << 20)
#define PRIVATE_WORDS 24	  /* of that struct, among which the frame is */
#define STACK_REACH (64ULL << 20) /* around a thread's stack pointer */

struct search {
	struct py *py;
	address_list types, objects;
	uint64_t lowest, highest;
};

static void find_types(struct search *search, uint64_t root)
{
	struct py *py = search->py;

	vec_push(&search->types, root);
	search->lowest = search->highest = root;
	for (size_t i = 0; i < search->types.count && i < MAX_TYPES; i++) {
		uint64_t type = search->types.items[i];
		py_item_list subclasses = { 0 };

		search->lowest = type < search->lowest ? type : search->lowest;
		search->highest = type > search->highest ? type : search->highest;
		py_items(py, py_word(py, type + py->of.type.subclasses), &subclasses);
		vec_each(item, &subclasses)
			vec_push(&search->types, py_word(py, item->value + py->of.referent));
		vec_free(&subclasses);
	}
}

static void find_objects(void *context, uint64_t address, const uint64_t *words, size_t count)
{
	struct search *search = context;

	for (size_t i = 0; i < count; i++)
		if (words[i] >= search->lowest && words[i] <= search->highest)
			vec_each(type, &search->types)
				if (*type == words[i] && search->objects.count < MAX_GREENLETS)
					vec_push(&search->objects,
						 address + i * WORD -
							 search->py->at->object.ob_type);
}

/* The pointer is a greenlet's last field. The struct points back to it, which a false find does
 * not. */
static uint64_t private_part(const struct search *search, uint64_t object)
{
	const struct py *py = search->py;
	uint64_t part = py_word(
		py,
		object + py_word(py, search->types.items[0] + py->at->object.tp_basicsize) - WORD);
	uint64_t words[2 * PRIVATE_WORDS];

	if (part && !process_read(py->instance->proc, part, words, sizeof(words)))
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (words[i] == object)
				return part;
	return 0;
}

static bool is_on_a_stack(uint64_t frame, const struct guest_thread *threads, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (frame - REGS_STACK(&threads[i].ref->regs) + STACK_REACH / 2 < STACK_REACH)
			return true;
	return false;
}

/* Since 3.12 the chain leads through the C stack, which now holds another greenlet's. */
static void add_greenlet(const struct py *py, uint64_t object, uint64_t frame,
			 const struct guest_thread *threads, size_t count, task_list *tasks)
{
	struct guest_task task = { .name = xasprintf("greenlet %#lx", object) };

	if (py->at->frame.f_frame)
		frame = py_word(py, frame + py->at->frame.f_frame);
	for (; frame && !task.is_cut; frame = py_word(py, frame + py->at->frame.previous)) {
		task.is_cut = task.contexts.count == MAX_DEPTH ||
			      (py->at->frame.first_c_owner && is_on_a_stack(frame, threads, count));
		if (!task.is_cut)
			vec_push(&task.contexts, frame);
	}
	vec_push(tasks, task);
}

bool py_list_greenlets(struct py *py, uint64_t state, const struct guest_thread *threads,
		       size_t count, task_list *tasks)
{
	uint64_t root = py_attribute(py, py_module(py, state, "greenlet"), PY_NAME("greenlet"));
	uint64_t offset = PRIVATE_WORDS * WORD;
	struct search search = { .py = py };
	bool whole;

	if (!root)
		return true;
	find_types(&search, root);
	whole = heap_scan(py->instance->proc, find_objects, &search) &&
		search.objects.count < MAX_GREENLETS;
	vec_each(object, &search.objects)
		for (uint64_t part = private_part(&search, *object), at = 0; part && at < offset;
		     at += WORD)
			if (py_kind(py, py_word(py, part + at)) == PY_FRAME)
				offset = at;
	vec_each(object, &search.objects) {
		uint64_t part = private_part(&search, *object),
			 frame = part ? py_word(py, part + offset) : 0;

		if (py_kind(py, frame) == PY_FRAME)
			add_greenlet(py, *object, frame, threads, count, tasks);
	}
	vec_free(&search.types);
	vec_free(&search.objects);
	return whole;
}
