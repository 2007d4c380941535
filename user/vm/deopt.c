#include "vm/deopt.h"

#include <errno.h>
#include <string.h>

#define MAX_REASONS 256

struct search {
	const char *const *names;
	struct symbol *found;
	size_t count, missing;
	uint64_t lengths; /* of the names, which rules out most symbols at once */
};

static uint64_t length_bit(const char *name)
{
	return 1ULL << strlen(name) % 64;
}

static bool take_symbol(const struct symbol *symbol, void *context)
{
	struct search *search = context;

	if (!(search->lengths & length_bit(symbol->name)))
		return false;
	for (size_t i = 0; i < search->count; i++)
		if (!search->found[i].name && !strcmp(symbol->name, search->names[i])) {
			search->found[i] = *symbol;
			search->missing--;
		}
	return !search->missing;
}

void deopt_find_symbols(struct binary *bin, const char *const *names, struct symbol *found,
			size_t count)
{
	struct search search = { names, found, count, count, 0 };

	for (size_t i = 0; i < count; i++)
		search.lengths |= length_bit(names[i]);
	memset(found, 0, count * sizeof(*found));
	binary_each_symbol(bin, take_symbol, &search);
}

int deopt_refuse_stripped(const struct plan *plan, const char *symbol, struct error *err)
{
	return fail_hint(err, -ENOTSUP, "use a build of this VM that is not stripped",
			 "%s cannot be probed: %s has no symbol %s", vm_title(&plan->vm).text,
			 module_name(plan->vm.module), symbol);
}

int deopt_read_reasons(struct plan *plan, const struct symbol *table, struct error *err)
{
	struct binary *bin = plan->vm.module->binary;

	for (size_t i = 0; i < table->size / 8; i++) {
		uint64_t address;
		char name[128];

		if (i == MAX_REASONS ||
		    binary_read_pointer(bin, table->address + 8 * i, &address) ||
		    binary_read_string(bin, address, name, sizeof(name)))
			return fail(err, -ENOEXEC,
				    "the table of deoptimisation reasons in %s is damaged",
				    plan->vm.module->path);
		deopt_add_reason(plan, name);
	}
	return 0;
}

uint32_t deopt_add_reason(struct plan *plan, const char *name)
{
	vec_push(&plan->reasons, xstrdup(name));
	return plan->reasons.count - 1;
}
