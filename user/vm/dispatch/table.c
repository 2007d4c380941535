/* Finds a dispatch table without symbols: it is a run of pointers into one function and its .cold
 * part, many of them different, of exactly the expected length. */
#include <errno.h>

#include "arch/flow.h"
#include "elf/functions.h"
#include "vm/dispatch/dispatch.h"

#define MAX_SECTION_BYTES (64 << 20)
#define CHUNK_WORDS 8192

struct search {
	const struct dispatch_table *table;
	struct binary *bin;
	struct extent text;
	VEC(uint64_t) run; /* consecutive words that point into .text */
	struct flow flow;  /* of table->function, once `flow_is_read` */
	bool flow_is_read;
	uint64_t found;
	unsigned matches;
};

static size_t count_distinct(const uint64_t *words, size_t count)
{
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++) {
		size_t first = 0;

		while (words[first] != words[i])
			first++;
		distinct += first == i;
	}
	return distinct;
}

static bool either_holds(const struct extent *parts, uint64_t address)
{
	return extent_holds(parts[0], address) || extent_holds(parts[1], address);
}

/* Whether a table can end beside word `at`: the words from there on lead elsewhere, or are one more
 * whole table, as is the one that CPython 3.15 switches to while it records a trace. */
static bool is_edge(const struct search *search, const struct extent *parts, size_t at, int step)
{
	size_t same = 0;

	for (; at < search->run.count && same <= search->table->count &&
	       either_holds(parts, search->run.items[at]);
	     at += step)
		same++;
	return !same || same == search->table->count;
}

/* In Debian's optimised builds of CPython 3.13 and later, every handler is in the .cold part. */
static bool function_jumps_to(struct search *search, uint64_t handler)
{
	if (!search->flow_is_read)
		flow_read(&search->flow, search->bin, &search->table->function, 1,
			  (struct extent){ 0 });
	search->flow_is_read = true;
	return flow_at(&search->flow, handler);
}

static bool is_table(struct search *search, size_t first)
{
	const uint64_t *words = search->run.items + first;
	size_t count = search->table->count, used = 0;
	struct extent parts[2] = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (either_holds(parts, words[i]))
			continue;
		if (used == ARRAY_SIZE(parts))
			return false;
		parts[used++] = function_around(search->bin, words[i]);
	}
	if (!is_edge(search, parts, first - 1, -1) || !is_edge(search, parts, first + count, 1))
		return false;
	return count_distinct(words, count) > count / 3 &&
	       (!search->table->function || either_holds(parts, search->table->function) ||
		function_jumps_to(search, words[0]));
}

static void end_run(struct search *search, uint64_t end)
{
	for (size_t first = 0; first + search->table->count <= search->run.count; first++)
		if (is_table(search, first)) {
			search->found = end - (search->run.count - first) * sizeof(uint64_t);
			search->matches++;
		}
	search->run.count = 0;
}

static void search_section(struct search *search, struct extent section)
{
	size_t count;
	const struct relocation *relocations = binary_relocations(search->bin, &count);
	uint64_t at = (section.address + 7) & ~7ULL, end = section.address + section.size;
	uint64_t words[CHUNK_WORDS];

	for (size_t next = 0; at + sizeof(uint64_t) <= end;) {
		size_t left = (end - at) / sizeof(uint64_t);
		size_t chunk = left < CHUNK_WORDS ? left : CHUNK_WORDS;

		if (binary_read(search->bin, at, words, chunk * sizeof(uint64_t)))
			break;
		for (size_t i = 0; i < chunk; i++, at += sizeof(uint64_t)) {
			while (next < count && relocations[next].address < at)
				next++;
			if (next < count && relocations[next].address == at)
				words[i] = relocations[next].value;
			if (extent_holds(search->text, words[i]))
				vec_push(&search->run, words[i]);
			else
				end_run(search, at);
		}
	}
	end_run(search, at);
}

static unsigned search_table(struct binary *bin, struct dispatch_table *table)
{
	static const char *const sections[] = { ".data.rel.ro", ".rodata", ".data" };
	struct search search = { .table = table, .bin = bin };
	struct extent section;

	if (!binary_section(bin, ".text", &search.text))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(sections) && !search.matches; i++)
		if (binary_section(bin, sections[i], &section) && section.size <= MAX_SECTION_BYTES)
			search_section(&search, section);
	flow_free(&search.flow);
	vec_free(&search.run);
	if (search.matches == 1)
		table->address = search.found;
	return search.matches;
}

int dispatch_read(const struct vm *vm, struct dispatch_table *table, uint64_t *handlers,
		  struct error *err)
{
	struct binary *bin = vm->module->binary;
	unsigned matches = 1;

	if (!table->count || table->count > DISPATCH_MAX_HANDLERS)
		matches = 0;
	else if (!table->address)
		matches = search_table(bin, table);
	for (size_t i = 0; matches == 1 && i < table->count; i++)
		if (binary_read_pointer(bin, table->address + i * sizeof(uint64_t), &handlers[i]))
			matches = 0;
	if (matches == 1)
		return 0;
	return fail_hint(err, -ENOTSUP,
			 "use a build that dispatches with computed gotos, or one with vmscope.h "
			 "(docs/sdk.md)",
			 "%s has %s dispatch table of %zu handlers in %s", vm_title(vm).text,
			 matches ? "more than one" : "no", table->count, module_name(vm->module));
}
