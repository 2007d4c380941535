/* `stacks` for a VM that has no adapter of its own but describes its JIT code in a jitdump file or
 * a perf map: BPF walks frame pointers, and the symbolizer names the addresses. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jit/discover.h"
#include "jit/writers.h"
#include "vm/adapter.h"

/* Recognised even with no file, so that the user learns how to get one. */
static const struct known_vm {
	const char *name, *export;
	const char *file_flags[3];	/* any of them makes it write a file from the start */
	const char *frame_pointer_flag; /* NULL if its JIT always keeps them */
	const char *variables[3];	/* that hold more flags */
} known_vms[] = {
	{ "node", "node_module_register", { "--perf-", "--perf_" }, NULL, { "NODE_OPTIONS" } },
	{ "java",
	  "JNI_CreateJavaVM",
	  { NULL },
	  "-XX:+PreserveFramePointer",
	  { "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS" } },
};

/* Java's launcher loads the VM only once it runs. */
#define JAVA_LAUNCHER_EXPORT "JLI_Launch"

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

	for (size_t i = 0; i < ARRAY_SIZE(known_vms); i++)
		if ((module = target_find_export(vm->target, known_vms[i].export, &symbol)))
			return name_vm(vm, module, known_vms[i].name);
	if ((module = target_find_export(vm->target, JAVA_LAUNCHER_EXPORT, &symbol)))
		return name_vm(vm, module, "java");
	module = vm->target->modules.items;
	return has_file(vm->target, request) && name_vm(vm, module, module_name(module));
}

static void advise(struct instance *instance, const struct known_vm *known)
{
	const struct target *target = instance->vm.target;
	bool named = has_file(target, instance->request);

	for (const char *const *flag = known->file_flags; *flag; flag++)
		named = named || target_has_option(target, *flag, known->variables);
	if (!named)
		instance->status.notice =
			xasprintf("%s has no jitdump file or perf map to name its JIT code: %s",
				  target->label, jit_advice(known->name));
	if (known->frame_pointer_flag &&
	    !target_has_option(target, known->frame_pointer_flag, known->variables))
		instance_warn(
			instance,
			"callers of compiled code are missing or wrong unless %s starts with %s",
			known->name, known->frame_pointer_flag);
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
	for (size_t i = 0; i < ARRAY_SIZE(known_vms); i++)
		if (!strcmp(instance->vm.name, known_vms[i].name))
			advise(instance, &known_vms[i]);
	return 0;
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = plan_stacks },
	{ 0 },
};

ADAPTER(native, .detect = detect, .offers = offers, .attach = attach, .fallback = true);
