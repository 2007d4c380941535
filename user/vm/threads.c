#include "vm/adapter.h"

void instance_threads(struct instance *instance, struct guest_thread *threads, size_t count)
{
	const struct adapter *adapter = instance->vm.build->adapter;

	if (adapter->threads)
		adapter->threads(instance, threads, count);
}

bool instance_tasks(struct instance *instance, const struct guest_thread *threads, size_t count,
		    task_list *tasks)
{
	const struct adapter *adapter = instance->vm.build->adapter;

	if (adapter->tasks)
		return adapter->tasks(instance, threads, count, tasks);
	instance_warn(instance, "vmscope lists no tasks for %s", instance->vm.name);
	return true;
}

void tasks_free(task_list *tasks)
{
	vec_each(task, tasks) {
		free(task->name);
		vec_free(&task->contexts);
		vec_free(&task->awaited_by);
	}
	vec_free(tasks);
}
