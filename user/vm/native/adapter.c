/* `stacks` for a VM that has no adapter of its own but describes its JIT code in a jitdump file or
 * a perf map: BPF walks frame pointers, and the symbolizer names the addresses. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jit/discover.h"
#include "jit/writers.h"
#include "vm/native/native.h"

static void note_file(const char *path, int fd, const struct error *why, void *found)
{
	(void)path, (void)why;
	*(bool *)found = true;
	if (fd >= 0)
		close(fd);
}

static bool has_file(const struct target *target, const struct request *request)
{
	mapping_list maps = { 0 };
	bool found = request->jit_file;

	if (!found && target->process && !mappings_read(target->process, &maps))
		jit_files_each(target->process, &maps, note_file, &found);
	mappings_free(&maps);
	return found;
}

static bool name_vm(struct vm *vm, struct module *module, const char *name)
{
	vm->module = module;
	snprintf(vm->name, sizeof(vm->name), "%s", name);
	return true;
}

static bool detect(struct vm *vm, const struct request *request)
{
	struct module *module;
	struct symbol symbol;

	jit_writers_each(writer)
		for (const char *const *name = (*writer)->exports; *name; name++)
			if ((module = target_find_export(vm->target, *name, &symbol)))
				return name_vm(vm, module, (*writer)->vm);
	module = vm->target->modules.items;
	return has_file(vm->target, request) && name_vm(vm, module, module_name(module));
}

static const struct jit_writer *writer_of(const struct vm *vm)
{
	jit_writers_each(writer)
		if ((*writer)->vm && !strcmp(vm->name, (*writer)->vm))
			return *writer;
	return NULL;
}

static bool is_described(const struct vm *vm, const struct request *request)
{
	const struct jit_writer *writer = writer_of(vm);

	for (size_t i = 0; writer && writer->file_flags[i]; i++)
		if (target_has_option(vm->target, writer->file_flags[i], writer->variables))
			return true;
	return has_file(vm->target, request);
}

static bool keeps_frame_pointers(const struct vm *vm, const struct jit_writer *writer)
{
	return !writer->frame_pointer_flag ||
	       target_has_option(vm->target, writer->frame_pointer_flag, writer->variables);
}

enum fit native_defer(const struct vm *vm, const struct request *request, struct error *err)
{
	const struct jit_writer *writer = writer_of(vm);

	if (request->command != COMMAND_STACKS || !writer || !keeps_frame_pointers(vm, writer) ||
	    !is_described(vm, request))
		return FIT_SERVED;
	error_set(err, "%s describes its machine code", vm_title(vm).text);
	return FIT_NOT_OFFERED;
}

void native_mention(struct instance *instance)
{
	const struct jit_writer *writer = writer_of(&instance->vm);

	if (instance->request->command == COMMAND_STACKS && !instance->request->native && writer &&
	    keeps_frame_pointers(&instance->vm, writer))
		instance_warn(
			instance,
			"--native adds the machine's frames. To have the VM name its own code, %s.",
			writer->advice);
}

static int plan_stacks(struct plan *plan, const struct vm *vm, const struct request *request,
		       struct error *err)
{
	(void)vm, (void)request, (void)err;
	plan->object = "native";
	plan->sampler = "sample_native_stack";
	plan->native = true;
	return 0;
}

static int attach(struct instance *instance, struct error *err __attribute__((unused)))
{
	const struct vm *vm = &instance->vm;
	const struct jit_writer *writer = writer_of(vm);

	if (writer && !is_described(vm, instance->request))
		instance->status.notice =
			xasprintf("%s has no jitdump file or perf map to name its JIT code: %s",
				  vm->target->label, writer->advice);
	if (writer && !keeps_frame_pointers(vm, writer))
		instance_warn(
			instance,
			"callers of compiled code are missing or wrong unless %s starts with %s",
			vm->name, writer->frame_pointer_flag);
	return 0;
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = plan_stacks },
	{ 0 },
};

ADAPTER(native, .detect = detect, .offers = offers, .attach = attach, .fallback = true);
