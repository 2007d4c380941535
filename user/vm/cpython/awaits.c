/* Where a task keeps its coroutine and its waiter. Since 3.14 the module _asyncio publishes that.
 */
#include "vm/cpython/cpython.h"

#define FIELD(member, names) LAYOUT_FIELD(struct cpython_tasks, member, names)
#define MAX_TASK_BYTES 1024

/* The start of _Py_AsyncioDebug. */
struct published {
	uint64_t size, name, awaited_by, is_task, is_set, coro;
};

static const struct layout_field fields[] = {
	FIELD(running, "_PyThreadStateImpl.asyncio_running_task"),
	FIELD(iframe, "PyGenObject.gi_iframe"),
	FIELD(stackpointer, "_PyInterpreterFrame.stackpointer"),
};

void cpython_find_awaits(const struct vm *vm, struct cpython_config *config)
{
	struct cpython_tasks tasks = { 0 };
	struct published task;
	struct extent section;

	if (!vm->build->verified ||
	    layout_fill(cpython_of(vm)->table, fields, ARRAY_SIZE(fields), &tasks))
		return;
	vec_each(module, &vm->target->modules)
		if (binary_section(module->binary, ".AsyncioDebug", &section) &&
		    !binary_read(module->binary, section.address, &task, sizeof(task)) &&
		    task.size <= MAX_TASK_BYTES) {
			tasks.coro = task.coro;
			tasks.awaited_by = task.awaited_by;
			tasks.is_set = task.is_set;
			tasks.is_task = task.is_task;
			config->tasks = tasks;
		}
}
