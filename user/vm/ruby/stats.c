#include "vm/ruby/stats.h"

#include <fnmatch.h>
#include <string.h>

#include "arch/eval.h"
#include "elf/constants.h"

#define MAX_COUNTERS 1024
#define NAME_BYTES 96
#define MAX_STEPS 16
#define FIRST_YJIT_COUNTER "yjit_insns_count"

enum wanted {
	YJIT_COUNTERS,
	ZJIT_COUNTERS,
	ZJIT_PLACE,
	ZJIT_NAME,
	WANTED,
};

/* A hash follows each. */
static const char *const prefixes[WANTED] = {
	"_ZN4yjit5stats8COUNTERS17h",
	"_ZN4zjit5state9ZJITState12get_counters17h",
	"_ZN4zjit5stats11counter_ptr17h",
	"_ZN4zjit5stats7Counter4name17h",
};

static bool note_symbol(const struct symbol *symbol, void *context)
{
	struct extent *found = context;

	for (int i = 0; i < WANTED; i++)
		if (!strncmp(symbol->name, prefixes[i], strlen(prefixes[i])))
			found[i] = (struct extent){ symbol->address, symbol->size };
	return false;
}

/* Rust's strings have a length, and no NUL. */
static bool read_name(struct binary *bin, uint64_t address, uint64_t size, char *name)
{
	memset(name, 0, NAME_BYTES);
	return size < NAME_BYTES && !binary_read(bin, address, name, size);
}

static bool read_slice(struct binary *bin, uint64_t slice, char *name)
{
	uint64_t address, size;

	return !binary_read_pointer(bin, slice, &address) &&
	       !binary_read(bin, slice + sizeof(address), &size, sizeof(size)) &&
	       read_name(bin, address, size, name);
}

/* YJIT's report picks its exit reasons by these prefixes, and by those of instructions. The ones of
 * `send` and its like are of calls that fall back without an exit. */
static bool is_yjit_reason(const struct ruby_build *ruby, const char *name)
{
	static const char *const reasons[] = { "guard_*",   "gbpp_*",	"getivar_*",
					       "setivar_*", "?shift_*", "splatkw_*" };
	static const char *const others[] = {
		"send_*",	 "invoke[bs]*", "leave_interp_return",
		"*_megamorphic", "throw_*",	"opt_getconstant_path_*"
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (!fnmatch(others[i], name, 0))
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (!fnmatch(reasons[i], name, 0))
			return true;
	for (size_t op = 0; op < ruby->op_count; op++) {
		size_t length = strlen(ruby->op_names[op]);

		if (!strncmp(name, ruby->op_names[op], length) && name[length] == '_')
			return true;
	}
	return false;
}

static void add_counter(struct ruby_stats *stats, const char *name, uint64_t address)
{
	vec_push(&stats->counters, (struct ruby_counter){ xstrdup(name), .address = address });
}

/* An array of names is in the order of the struct. A shorter one starts with the same name. */
static bool add_yjit_array(struct ruby_stats *stats, const struct vm *vm, struct extent counters,
			   uint64_t array)
{
	size_t count = counters.size / sizeof(uint64_t);
	char names[MAX_COUNTERS][NAME_BYTES];

	for (size_t i = 0; i < count; i++)
		if (i == MAX_COUNTERS ||
		    !read_slice(vm->module->binary, array + i * 2 * sizeof(uint64_t), names[i]) ||
		    !names[i][0] || !i != !strcmp(names[i], FIRST_YJIT_COUNTER))
			return false;
	for (size_t i = 0; i < count; i++)
		if (is_yjit_reason(ruby_build_of(vm), names[i]))
			add_counter(stats, names[i], counters.address + i * sizeof(uint64_t));
	return true;
}

static void find_yjit(struct ruby_stats *stats, const struct vm *vm, struct extent counters)
{
	struct binary *bin = vm->module->binary;
	uint64_t first = counters.size ? constants_find(bin, FIRST_YJIT_COUNTER, UINT64_MAX) : 0;
	size_t count = 0;
	const struct relocation *all = first ? binary_relocations(bin, &count) : NULL;

	for (size_t i = 0; i < count; i++)
		if (all[i].value == first && add_yjit_array(stats, vm, counters, all[i].address))
			return;
}

/* What the code from `start` on leaves in the two registers of a result, as sums of a constant and
 * what was there. */
static bool run_to_return(struct binary *bin, uint64_t start, uint64_t results[2])
{
	struct eval *eval = eval_open(bin, start, EVAL_STRAIGHT, MAX_STEPS);
	const struct insn *insn;

	while ((insn = eval_next(eval)) && insn->kind != INSN_RETURN)
		continue;
	if (insn) {
		results[0] = eval_register(eval, convention.result)->offset;
		results[1] = eval_register(eval, convention.arguments[2])->offset;
	}
	eval_close(eval);
	return insn;
}

/* A `match` on an enum starts by taking the address of a table of distances. */
static uint64_t table_of(struct binary *bin, struct extent function)
{
	struct eval *eval = eval_open(bin, function.address, EVAL_STRAIGHT, MAX_STEPS);
	const struct insn *insn;
	uint64_t table = 0;

	while (!table && (insn = eval_next(eval)))
		if (insn->kind == INSN_ADDRESS)
			value_is_number(eval_outcome(eval), &table);
	eval_close(eval);
	return table;
}

static bool run_arm(struct binary *bin, struct extent function, uint64_t table, size_t index,
		    uint64_t results[2])
{
	int32_t distance;

	return table &&
	       !binary_read(bin, table + index * sizeof(distance), &distance, sizeof(distance)) &&
	       extent_holds(function, table + distance) &&
	       run_to_return(bin, table + distance, results);
}

/* Two functions match on a counter: one for its name, and one for its place. */
static void find_zjit(struct ruby_stats *stats, struct binary *bin, const struct extent *found)
{
	uint64_t base[2], place[2], text[2], names, places;
	char name[NAME_BYTES];

	if (!found[ZJIT_COUNTERS].size || !run_to_return(bin, found[ZJIT_COUNTERS].address, base))
		return;
	names = table_of(bin, found[ZJIT_NAME]);
	places = table_of(bin, found[ZJIT_PLACE]);
	for (size_t i = 0; i < MAX_COUNTERS && run_arm(bin, found[ZJIT_NAME], names, i, text) &&
			   run_arm(bin, found[ZJIT_PLACE], places, i, place) &&
			   read_name(bin, text[0], text[1], name);
	     i++)
		if (!strncmp(name, "exit_", strlen("exit_")))
			add_counter(stats, name, base[0] + place[0]);
}

void ruby_stats_open(struct ruby_stats *stats, struct instance *instance)
{
	static const char *const variables[] = { "RUBYOPT", NULL };
	const struct vm *vm = &instance->vm;
	struct extent found[WANTED] = { 0 };

	binary_each_symbol(vm->module->binary, note_symbol, found);
	find_yjit(stats, vm, found[YJIT_COUNTERS]);
	find_zjit(stats, vm->module->binary, found);
	if (!stats->counters.count && (target_has_option(vm->target, "--yjit-stats", variables) ||
				       target_has_option(vm->target, "--zjit-stats", variables)))
		instance_warn(instance,
			      "The JIT's own counts by reason are not shown: %s has no "
			      "symbols for them. --debug-dir may give them.",
			      module_name(vm->module));
	ruby_stats_read(stats, instance);
	vec_each(counter, &stats->counters)
		counter->reported = counter->latest;
}

/* Until ZJIT starts, the memory of its counters holds anything. RubyVM::YJIT.reset_stats! makes
 * them fall. */
void ruby_stats_read(struct ruby_stats *stats, const struct instance *instance)
{
	if (!ruby_jit_is_on(instance)) {
		stats->is_stale = true;
		return;
	}
	vec_each(counter, &stats->counters) {
		uint64_t now;

		stats->is_stale = !instance_read(instance, counter->address, &now, sizeof(now));
		if (stats->is_stale)
			return;
		if (now < counter->latest)
			counter->reported -= counter->latest;
		counter->latest = now;
	}
}

void ruby_stats_report(struct ruby_stats *stats, struct recording *rec)
{
	vec_each(counter, &stats->counters) {
		recording_add_reason(rec, counter->name, counter->latest - counter->reported);
		counter->reported = counter->latest;
	}
	if (stats->is_stale && rec->jit_reasons.count)
		recording_warn(rec,
			       "The JIT's own counts lack up to the last 0.1 s before Ruby ended.");
}

void ruby_stats_free(struct ruby_stats *stats)
{
	vec_each(counter, &stats->counters)
		free(counter->name);
	vec_free(&stats->counters);
}
