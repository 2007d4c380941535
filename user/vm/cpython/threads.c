/* What CPython knows of its threads: their names, and who holds or waits for the GIL. */
#include "arch/insn.h"
#include "vm/cpython/objects.h"

static uint64_t gil_of(const struct py *py, uint64_t state)
{
	const struct vm *vm = &py->instance->vm;

	if (py->of.gil.in_runtime)
		return vm->module->bias + cpython_of(vm)->runtime.address + py->of.gil.in_runtime;
	return py_word(py, py_word(py, state + py->of.interp) + py->of.gil.in_interpreter);
}

static void judge_gil(const struct py *py, struct guest_thread *thread)
{
	uint64_t gil = gil_of(py, thread->state);

	if (thread->futex && thread->futex - gil < py->of.gil.size)
		thread->activity = WAIT_GIL;
	else
		thread->holds_gil = py_word(py, gil + py->of.gil.last_holder) == thread->state &&
				    process_number(py->instance->proc, gil + py->of.gil.locked,
						   sizeof(int)) == 1;
}

/* The keys of threading._active are what pthread_self() gives, and an int is its own hash. */
static char *name_of(struct py *py, struct cpython_state *state, const py_item_list *active,
		     const struct guest_thread *thread)
{
	struct py_name key = { "_name", state->name_key };
	char *name = NULL;

	vec_each(item, active)
		if (!name && is_thread_handle(item->hash, thread->ref->tls))
			name = py_text(py, py_attribute(py, item->value, &key));
	state->name_key = key.address;
	if (!name && thread->ref->id >> 32 == (uint32_t)thread->ref->id)
		return xstrdup("MainThread");
	return name;
}

void cpython_threads(struct instance *instance, struct guest_thread *threads, size_t count)
{
	struct cpython_state *state = instance->state;
	py_item_list active = { 0 };
	bool has_read = false;
	struct py py;

	if (!py_init(&py, instance))
		return;
	for (struct guest_thread *thread = threads; thread < threads + count; thread++) {
		if (!thread->state)
			continue;
		judge_gil(&py, thread);
		if (!thread->wants_name)
			continue;
		if (!has_read && !state->active_threads)
			state->active_threads =
				py_attribute(&py, py_module(&py, thread->state, "threading"),
					     PY_NAME("_active"));
		if (!has_read)
			py_items(&py, state->active_threads, &active);
		has_read = true;
		thread->name = name_of(&py, state, &active, thread);
	}
	vec_free(&active);
}

bool cpython_tasks(struct instance *instance, const struct guest_thread *threads, size_t count,
		   task_list *tasks)
{
	const struct guest_thread *first = threads;
	struct py py;
	bool whole;

	while (first < threads + count && !first->state)
		first++;
	if (first == threads + count || !py_init(&py, instance))
		return false;
	whole = py_list_tasks(&py, first->state, threads, count, tasks);
	return py_list_greenlets(&py, first->state, threads, count, tasks) && whole;
}
