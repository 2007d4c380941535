#include "vm/hotspot/unpublished.h"

#include <string.h>

#include "arch/eval.h"
#include "arch/references.h"

#define MAX_STEPS 32
#define CHUNK "_ZN26jdk_internal_vm_StackChunk"

struct found {
	struct hotspot_chunks chunks;
	uint64_t heap_lock, pin;
};

#define WANT(member, name)                           \
	{                                            \
		name, offsetof(struct found, member) \
	}

static const struct {
	const char *name;
	size_t place;
} wanted[] = {
	WANT(heap_lock, "Heap_lock"),
	WANT(pin, "_ZN12Continuation3pinEP10JavaThread"),
	WANT(chunks.barrier, "_ZN12StubRoutines19_cont_returnBarrierE"),
	WANT(chunks.entry_return, "_ZN17ContinuationEntry10_return_pcE"),
	WANT(chunks.tail, "_ZN28jdk_internal_vm_Continuation12_tail_offsetE"),
	WANT(chunks.parent, CHUNK "14_parent_offsetE"),
	WANT(chunks.sp, CHUNK "10_sp_offsetE"),
	WANT(chunks.bottom, CHUNK "14_bottom_offsetE"),
	WANT(chunks.stack, "_ZN23InstanceStackChunkKlass16_offset_of_stackE"),
	WANT(chunks.compresses, "UseCompressedOops"),
};

static uint64_t *place_of(struct found *found, size_t index)
{
	return (uint64_t *)((char *)found + wanted[index].place);
}

static bool note_symbol(const struct symbol *symbol, void *found)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!strcmp(symbol->name, wanted[i].name))
			*place_of(found, i) = symbol->address;
	return false;
}

/* Continuation::pin(thread) starts by reading the thread's innermost ContinuationEntry. */
static uint32_t first_field_read(struct binary *bin, uint64_t function)
{
	struct eval *eval = eval_open(bin, function, EVAL_STRAIGHT, MAX_STEPS);
	const struct insn *insn;
	struct value thread;
	uint64_t offset = 0;

	while ((insn = eval_next(eval)) &&
	       !(value_is_field(eval_operand(eval, &insn->from), &thread, &offset) &&
		 value_is_start(&thread, convention.arguments[0])))
		offset = 0;
	eval_close(eval);
	return offset;
}

/* Each lock is made with its variable's name, and then stored there. */
static uint64_t find_heap_lock(struct binary *bin)
{
	address_list uses = { 0 };
	const struct insn *insn;
	struct eval *eval;
	uint64_t found = 0;

	references_to_string(bin, "Heap_lock", &uses);
	eval = eval_open(bin, uses.count ? uses.items[0] : 0, EVAL_STRAIGHT,
			 uses.count == 1 ? MAX_STEPS : 0);
	while (!found && (insn = eval_next(eval)))
		if (eval_calls(eval) == 1 && insn->kind == INSN_MOVE &&
		    insn->to.size == sizeof(found) && insn->from.kind == OPERAND_REGISTER)
			value_is_number(eval_address(eval, &insn->to), &found);
	eval_close(eval);
	vec_free(&uses);
	return found;
}

void hotspot_find_unpublished(const struct vm *vm, struct hotspot_config *config)
{
	const struct hotspot_facts *facts = vm->build->facts;
	struct found found = { .chunks = { .base = facts->oop_base, .shift = facts->oop_shift } };

	binary_each_symbol(vm->module->binary, note_symbol, &found);
	config->heap_lock = found.heap_lock ?: find_heap_lock(vm->module->binary);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!*place_of(&found, i))
			return;
	found.chunks.entry = first_field_read(vm->module->binary, found.pin);
	if (found.chunks.entry && found.chunks.base)
		config->chunks = found.chunks;
}
