#include "vm/v8/samples.h"

#include <errno.h>
#include <string.h>

#include "arch/eval.h"
#include "arch/references.h"
#include "bpf/vm/v8/abi.h"
#include "elf/constants.h"
#include "vm/own_code.h"

#define TO_STRING "_ZN2v88internal11interpreter9Bytecodes8ToStringENS1_8BytecodeE"
#define FIRST_NAME "Wide"
#define SOME_NAME "LdaTheHole"
#define LAST_NAME "Illegal"
#define NAME_BYTES 64
#define MAX_STEPS 16

/* The ways in, as they are mangled. The sampler follows frame pointers out to one of them. */
static const struct own_name own_names[] = {
	{ "4Heap14CollectGarbage", WORK_GC },
	{ "4Heap24PerformGarbageCollection", WORK_GC },
	{ "4Heap23StartIncrementalMarking", WORK_GC },
	{ "18IncrementalMarking", WORK_GC },
	{ "21IncrementalMarkingJob", WORK_GC },
	{ "17ConcurrentMarking", WORK_GC },
	{ "20MarkCompactCollector", WORK_GC },
	{ "9Scavenger", WORK_GC },
	{ "18ScavengerCollector", WORK_GC },
	{ "16ScavengerJobTask", WORK_GC },
	{ "12_GLOBAL__N_116ScavengerJobTask", WORK_GC },
	{ "7Sweeper", WORK_GC },
	{ "18ArrayBufferSweeper", WORK_GC },
	{ "17PageEvacuationJob", WORK_GC },
	{ "19PointersUpdatingJob", WORK_GC },
	{ "19ParallelClearingJob", WORK_GC },
	{ "15MemoryAllocator8Unmapper", WORK_GC },
	{ "8Compiler16CompileOptimized", WORK_JIT },
	{ "8Compiler19CompileOptimizedOSR", WORK_JIT },
	{ "8Compiler15CompileBaseline", WORK_JIT },
	{ "8Compiler25CompileSharedWithBaseline", WORK_JIT },
	{ "8Compiler30FinalizeTurbofanCompilationJob", WORK_JIT },
	{ "8Compiler28FinalizeMaglevCompilationJob", WORK_JIT },
	{ "23OptimizedCompilationJob", WORK_JIT },
	{ "27OptimizingCompileDispatcher", WORK_JIT },
	{ "29OptimizingCompileTaskExecutor", WORK_JIT },
	{ "6maglev26MaglevConcurrentDispatcher", WORK_JIT },
	{ "8baseline21BaselineBatchCompiler", WORK_JIT },
	{ "8baseline26ConcurrentBaselineCompiler", WORK_JIT },
	{ 0 },
};

void v8_plan_stacks(struct plan *plan, const struct vm *vm)
{
	static const char *const folded[] = { "Builtins_*Handler", "Builtins_*Trampoline",
					      "Builtins_JSEntry", NULL };
	struct v8_config *config = plan->config;
	unsigned found =
		own_code_find(&config->own, vm->module->binary, "_ZN2v88internal", own_names);

	plan->sampler = "sample_stack";
	plan->measures = MEASURE_BUILTINS | (found & 1U << WORK_GC ? MEASURE_GC : 0) |
			 (found & 1U << WORK_JIT ? MEASURE_JIT : 0);
	plan->interpreter = (struct interpreter){ .folded = folded, .shares_stack = true };
}

/* A switch over strings becomes a table of pointers or of distances; to the strings, or to code
 * that returns them. */
struct name_table {
	uint64_t address;
	bool is_relative, leads_to_code;
	address_list cases; /* in place of the address, where the decoder knows the table's form */
};

static uint64_t returned_address(struct binary *bin, uint64_t code)
{
	struct eval *eval = eval_open(bin, code, EVAL_STRAIGHT, MAX_STEPS);
	const struct insn *insn;
	uint64_t address = 0;

	while ((insn = eval_next(eval)))
		if (insn->kind == INSN_RETURN)
			value_is_number(eval_register(eval, convention.result), &address);
	eval_close(eval);
	return address;
}

static bool read_name(struct binary *bin, struct name_table table, size_t index, char *name)
{
	uint64_t entry = 0;
	int32_t distance;

	if (!table.address)
		entry = index < table.cases.count ? table.cases.items[index] : 0;
	else if (!table.is_relative)
		binary_read_pointer(bin, table.address + index * sizeof(entry), &entry);
	else if (!binary_read(bin, table.address + index * sizeof(distance), &distance,
			      sizeof(distance)))
		entry = table.address + distance;
	if (table.leads_to_code)
		entry = returned_address(bin, entry);
	return entry && !binary_read_string(bin, entry, name, NAME_BYTES);
}

static bool read_names(struct plan *plan, struct binary *bin, struct name_table table)
{
	char name[NAME_BYTES];
	size_t count = 0;

	if (!read_name(bin, table, 0, name) || strcmp(name, FIRST_NAME) != 0)
		return false;
	while (strcmp(name, LAST_NAME) != 0)
		if (++count == V8_OPCODES - 1 || !read_name(bin, table, count, name))
			return false;
	for (size_t i = 0; i <= count && read_name(bin, table, i, name); i++)
		vec_push(&plan->ops, (struct op_name){ .name = xstrdup(name) });
	return true;
}

static bool names_in_function(struct plan *plan, struct binary *bin, uint64_t function)
{
	struct eval *eval = eval_open(bin, function, EVAL_STRAIGHT, function ? MAX_STEPS : 0);
	struct name_table jumps = { .leads_to_code = true };
	struct decoder *decoder = decoder_open(bin);
	const struct insn *insn;
	bool found = false;

	while (!found && (insn = eval_next(eval))) {
		uint64_t address = decode_named(decoder, insn);

		for (int form = 0; form < 4 && !found && address; form++)
			found = read_names(plan, bin,
					   (struct name_table){ address, form & 1,
								.leads_to_code = form & 2 });
		if (insn->kind == INSN_JUMP && !insn->target)
			decode_cases(decoder, insn, &jumps.cases);
	}
	found = found || read_names(plan, bin, jumps);
	vec_free(&jumps.cases);
	decoder_close(decoder);
	eval_close(eval);
	return found;
}

static bool names_in_data(struct plan *plan, struct binary *bin)
{
	uint64_t first = constants_next_string(bin, SOME_NAME, 0);
	size_t count;
	const struct relocation *all = binary_relocations(bin, &count);

	for (size_t i = 0; i < count; i++)
		for (size_t back = 0; all[i].value == first && back < V8_OPCODES; back++)
			if (read_names(plan, bin,
				       (struct name_table){ .address = all[i].address -
								       back * sizeof(first) }))
				return true;
	return false;
}

int v8_plan_ops(struct plan *plan, const struct vm *vm, struct error *err)
{
	struct binary *bin = vm->module->binary;
	struct v8_config *config = plan->config;
	struct symbol symbol;

	if (!names_in_function(plan, bin,
			       binary_symbol(bin, TO_STRING, &symbol)
				       ? symbol.address
				       : function_with_string(bin, SOME_NAME).address) &&
	    !names_in_data(plan, bin))
		return fail_hint(err, -ENOTSUP, "give its debug file with --debug-dir",
				 "%s: cannot find the names of its bytecodes", vm_title(vm).text);
	config->compiled_op = plan->ops.count;
	vec_push(&plan->ops, (struct op_name){ .name = xstrdup("[jit code]") });
	plan->sampler = "sample_op";
	return 0;
}
