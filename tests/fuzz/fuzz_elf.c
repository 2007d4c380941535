/* The input is a target's executable. It is read, and planned for, but never run. */
#include "elf/usdt.h"
#include "tests/fuzz/input.h"
#include "vm/choice.h"

static bool read_symbol(const struct symbol *symbol, void *bin)
{
	uint64_t pointer;
	char text[32];

	if (strlen(symbol->name) % 8 == 0 && !binary_read_pointer(bin, symbol->address, &pointer))
		binary_read_string(bin, pointer, text, sizeof(text));
	return false;
}

static void make_plan(const struct target *target, const struct request *request)
{
	struct builds builds = { 0 };
	struct choice choice;
	struct error err;

	if (choice_make(&choice, &builds, target, request, &err) == FIT_SERVED &&
	    (!choice.plan.object || !choice.instance.vm.module))
		abort();
	choice_free(&choice);
	builds_free(&builds);
}

static void make_plans(const struct target *target)
{
	struct request mapped = { .command = COMMAND_OPS, .source = -1 };

	for (enum command command = 0; command < COMMAND_COUNT; command++)
		make_plan(target, &(struct request){ .command = command, .source = -1 });
	make_plan(target, &(struct request){ .command = COMMAND_OPS, .source = -1, .exact = true });
	vec_push(&mapped.probes, "op=toy:step");
	make_plan(target, &mapped);
	vec_free(&mapped.probes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct error err;
	struct binary *bin = binary_open(input_file(bytes, size), "input", &err);
	struct target target = { 0 };
	usdt_sites sites = { 0 };

	if (!bin)
		return 0;
	binary_each_symbol(bin, read_symbol, bin);
	binary_tls_size(bin);
	usdt_read_sites(bin, &sites);
	usdt_sites_free(&sites);
	binary_trim(bin);
	target.label = xstrdup("input");
	vec_push(&target.modules, (struct module){ xstrdup("/nonexistent/input"), bin, false, 0 });
	make_plans(&target);
	target_free(&target);
	return 0;
}
