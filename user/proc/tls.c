#include "proc/tls.h"

#include <elf.h>
#include <errno.h>
#include <string.h>

#include "arch/eval.h"

#define MAX_GETTER_STEPS 32

static bool is_abi_tag(const struct note *note, void *context)
{
	(void)context;
	return note->type == NT_GNU_ABI_TAG;
}

/* A static program tells only by the note that glibc's start-up code brings. */
static bool runs_on_musl(const struct target *target)
{
	struct binary *program = target->modules.items[0].binary;
	struct symbol symbol;
	struct extent linker;
	char path[256];

	if (target_find_export(target, "__dls3", &symbol))
		return true;
	if (target_find_export(target, "gnu_get_libc_version", &symbol))
		return false;
	if (binary_segment(program, PT_INTERP, &linker))
		return !binary_read_string(program, linker.address, path, sizeof(path)) &&
		       strstr(path, "musl");
	return !binary_each_note(program, "GNU", is_abi_tag, NULL);
}

/* musl's getter is `return self->tsd[key]`. */
static bool find_musl_keys(struct binary *libc, uint64_t *offset)
{
	struct symbol getter;
	const struct insn *insn;
	struct value thread;
	struct eval *eval;
	bool found = false;

	if (!binary_symbol(libc, "pthread_getspecific", &getter))
		return false;
	eval = eval_open(libc, getter.address, EVAL_STRAIGHT, MAX_GETTER_STEPS);
	while (!found && (insn = eval_next(eval)))
		found = value_is_field(eval_operand(eval, &insn->from), &thread, offset) &&
			thread.origin == ORIGIN_THREAD;
	eval_close(eval);
	return found;
}

/* glibc describes the member to debuggers. */
static bool find_glibc_keys(struct binary *libc, uint64_t *offset)
{
	struct {
		uint32_t bits, count, offset;
	} member;
	struct symbol symbol;
	uint32_t size;

	if (!binary_symbol(libc, "_thread_db_pthread_specific", &symbol) ||
	    binary_read(libc, symbol.address, &member, sizeof(member)))
		return false;
	*offset = member.offset;
	if (platform.thread_starts_at_pointer)
		return true;
	if (!binary_symbol(libc, "_thread_db_sizeof_pthread", &symbol) ||
	    binary_read(libc, symbol.address, &size, sizeof(size)))
		return false;
	*offset -= size;
	return true;
}

static struct tls_place place_in(const struct target *target, enum tls_kind kind, uint64_t address,
				 uint64_t offset)
{
	bool is_musl = runs_on_musl(target);

	return (struct tls_place){ .address = address,
				   .offset = (int64_t)offset,
				   .kind = kind,
				   .is_musl = is_musl,
				   .blocks = (int16_t)(is_musl ? platform.musl_blocks
							       : platform.glibc_blocks) };
}

struct tls_place tls_key(const struct target *target, uint64_t address)
{
	struct tls_place place = place_in(target, TLS_KEY, address, 0);
	struct symbol getter;
	const struct module *libc =
		target_find_export(target, "pthread_getspecific", &getter) ?: target->modules.items;
	uint64_t offset;

	if ((place.is_musl ? find_musl_keys : find_glibc_keys)(libc->binary, &offset))
		place.keys = (int16_t)offset;
	else
		place.keys = (int16_t)(place.is_musl ? platform.musl_keys : platform.glibc_keys);
	return place;
}

/* Any one slot leads to the library's whole block. The kinds are in order of trust: glibc leaves
 * the table of blocks unfilled for a library that reaches its own in another way. */
static const struct tls_slot *best_slot(struct binary *bin)
{
	size_t count;
	const struct tls_slot *slots = binary_tls_slots(bin, &count), *best = NULL;

	for (size_t i = 0; i < count; i++)
		if (!best || slots[i].kind < best->kind)
			best = &slots[i];
	return best;
}

int tls_variable(const struct target *target, const struct module *module, uint64_t offset,
		 struct tls_place *place, struct error *err)
{
	const struct tls_slot *slot = best_slot(module->binary);
	struct extent all = { 0 }, linker;

	binary_segment(module->binary, PT_TLS, &all);
	if (offset >= all.size)
		return fail(err, -ENOEXEC, "%s has no thread-local variable at offset %llu",
			    module_name(module), (unsigned long long)offset);
	if (slot && slot->kind == TLS_SLOT_MODULE)
		*place = place_in(target, TLS_MODULE, slot->address, offset);
	else if (slot)
		*place = place_in(target,
				  slot->kind == TLS_SLOT_DISTANCE ? TLS_DISTANCE : TLS_DESCRIPTOR,
				  slot->address, offset - slot->offset);
	else if (module == target->modules.items ||
		 binary_segment(module->binary, PT_INTERP, &linker))
		*place = place_in(target, TLS_STATIC, 0, offset + arch_static_tls(module->binary));
	else
		return fail(err, -ENOEXEC, "%s has no relocation for its thread-local variables",
			    module_name(module));
	return 0;
}
