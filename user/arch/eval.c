#include "arch/eval.h"

#include <search.h>

#include "elf/functions.h"

#define MAX_STEPS (1 << 16) /* of all paths together */
#define MAX_PENDING 1024
#define SAVED_WORDS 16
#define WORD sizeof(uint64_t)

struct path {
	uint64_t at;
	unsigned steps, calls, stores;
	const struct value *registers[REGISTERS];
	struct {
		uint64_t offset; /* from the stack pointer at the start */
		const struct value *value;
	} saved[SAVED_WORDS]; /* the latest stores to the stack */
};

struct eval {
	struct binary *bin;
	struct decoder *decoder;
	enum eval_paths paths;
	unsigned path_steps, steps;
	struct path path;
	const struct insn *insn; /* at path.at; NULL between paths */
	VEC(struct path) pending;
	VEC(struct value *) values;
	void *seen; /* a search tree of addresses */
};

static const struct value *keep(struct eval *eval, struct value value)
{
	struct value *kept = xmemdup(&value, sizeof(value));

	vec_push(&eval->values, kept);
	return kept;
}

static const struct value *number(struct eval *eval, uint64_t value)
{
	return keep(eval, (struct value){ .offset = value });
}

static const struct value *computed(struct eval *eval, const struct value *source)
{
	return keep(eval, (struct value){ ORIGIN_COMPUTED, .reg = NO_REGISTER, .id = eval->path.at,
					  .source = source });
}

/* The value as a multiple of another, plus a number. */
static struct value as_multiple(struct eval *eval, const struct value *value)
{
	struct value bare = *value;

	if (value->origin == ORIGIN_NONE)
		return bare;
	bare.offset = 0;
	return (struct value){ .offset = value->offset, .scale = 1, .index = keep(eval, bare) };
}

static const struct value *multiply(struct eval *eval, const struct value *value, uint64_t factor)
{
	struct value product;

	if (factor == 1)
		return value;
	product = as_multiple(eval, value);
	product.offset *= factor;
	product.scale *= factor;
	return keep(eval, product);
}

/* The linker turns an executable's thread-local variables into distances from the thread pointer.
 */
static void recognise_tls(const struct eval *eval, struct value *value)
{
	uint64_t offset = value->offset - arch_static_tls(eval->bin);

	if (value->origin == ORIGIN_THREAD && offset < binary_tls_size(eval->bin)) {
		value->origin = ORIGIN_TLS;
		value->offset = offset;
	}
}

static bool is_weaker(const struct value *a, const struct value *b)
{
	return b->origin == ORIGIN_THREAD || (a->origin == ORIGIN_NONE && b->origin != ORIGIN_NONE);
}

static const struct value *add(struct eval *eval, const struct value *a, const struct value *b)
{
	struct value sum = is_weaker(a, b) ? *b : *a, term;
	const struct value *other = is_weaker(a, b) ? a : b;

	if (sum.origin == ORIGIN_THREAD && other->origin == ORIGIN_TLS_DISTANCE) {
		sum.origin = ORIGIN_TLS;
		term = *other;
	} else {
		term = as_multiple(eval, other);
	}
	if (term.index && !sum.index && value_equal(as_multiple(eval, &sum).index, term.index))
		sum = as_multiple(eval, &sum);
	if (sum.index && term.index && !value_equal(sum.index, term.index))
		return computed(eval, a);
	sum.offset += term.offset;
	sum.scale += term.scale;
	sum.index = sum.index ?: term.index;
	recognise_tls(eval, &sum);
	return keep(eval, sum);
}

static bool is_on_stack(const struct value *address)
{
	return address->origin == ORIGIN_START && address->reg == convention.stack &&
	       !address->index;
}

/* What the dynamic linker puts at an address in the GOT, or NULL. */
static const struct value *linked(struct eval *eval, const struct value *address)
{
	const struct tls_slot *slot;
	uint64_t at, pointer;

	if (!value_is_number(address, &at) || !binary_got_holds(eval->bin, at))
		return NULL;
	slot = binary_tls_slot(eval->bin, at);
	if (slot && slot->kind == TLS_SLOT_DISTANCE)
		return keep(eval, (struct value){ ORIGIN_TLS_DISTANCE, .offset = slot->offset });
	return binary_got_entry(eval->bin, at, &pointer) ? number(eval, pointer) : NULL;
}

static const struct value *load(struct eval *eval, const struct value *address, unsigned size)
{
	const struct value *known = size == WORD ? linked(eval, address) : NULL;

	/* The first word that the thread pointer leads to is the thread pointer. */
	if (platform.thread_starts_at_pointer &&
	    value_equal(address, &(struct value){ .origin = ORIGIN_THREAD }))
		return address;
	for (size_t i = 0; !known && is_on_stack(address) && i < SAVED_WORDS; i++)
		if (eval->path.saved[i].offset == address->offset && size >= sizeof(uint32_t))
			known = eval->path.saved[i].value;
	return known
		       ?: keep(eval,
			       (struct value){ ORIGIN_LOADED, .size = size, .source = address });
}

static void store(struct path *path, const struct value *address, unsigned size,
		  const struct value *value)
{
	if (!is_on_stack(address))
		return;
	for (size_t i = 0; i < SAVED_WORDS; i++)
		if (path->saved[i].offset - address->offset < size ||
		    address->offset - path->saved[i].offset < sizeof(uint32_t))
			path->saved[i].value = NULL;
	if (size == WORD || size == sizeof(uint32_t))
		path->saved[path->stores++ % SAVED_WORDS] =
			(typeof(*path->saved)){ address->offset, value };
}

const struct value *eval_register(const struct eval *eval, int reg)
{
	return reg >= 0 && reg < REGISTERS ? eval->path.registers[reg] : NULL;
}

const struct value *eval_address(struct eval *eval, const struct operand *operand)
{
	const struct value *address;

	if (operand->kind != OPERAND_MEMORY)
		return NULL;
	address = number(eval, operand->value);
	if (operand->reg != NO_REGISTER)
		address = add(eval, eval_register(eval, operand->reg), address);
	if (operand->in_thread)
		address = add(eval, keep(eval, (struct value){ .origin = ORIGIN_THREAD }), address);
	if (operand->index != NO_REGISTER)
		address = add(eval, address,
			      multiply(eval, eval_register(eval, operand->index), operand->scale));
	return address;
}

/* The lower half of a register is taken for all of it: compilers use that for small numbers. */
const struct value *eval_operand(struct eval *eval, const struct operand *operand)
{
	const struct value *held = eval_register(eval, operand->reg);

	if (operand->kind == OPERAND_NUMBER)
		return number(eval, operand->value);
	if (operand->kind == OPERAND_MEMORY)
		return load(eval, eval_address(eval, operand), operand->size);
	return held && operand->size >= sizeof(uint32_t) ? held : computed(eval, held);
}

const struct value *eval_outcome(struct eval *eval)
{
	const struct insn *insn = eval->insn;
	const struct value *from = eval_operand(eval, &insn->from);
	const struct value *with = eval_operand(eval, &insn->with);
	const struct value *product;
	uint64_t factor;

	switch (insn->kind) {
	case INSN_MOVE:
		return from;
	case INSN_ADDRESS:
		return eval_address(eval, &insn->from) ?: from;
	case INSN_ADD:
		return add(eval, from, with);
	case INSN_SUBTRACT:
		return add(eval, from, multiply(eval, with, -1));
	case INSN_MULTIPLY:
		if (value_is_number(with, &factor))
			product = multiply(eval, from, factor);
		else if (value_is_number(from, &factor))
			product = multiply(eval, with, factor);
		else
			return computed(eval, from);
		return insn->second.kind ? add(eval, eval_operand(eval, &insn->second), product)
					 : product;
	case INSN_POP:
		return load(eval, eval_register(eval, convention.stack), WORD);
	default:
		return computed(eval, from);
	}
}

static void forget(struct eval *eval, uint32_t registers)
{
	for (int reg = 0; reg < REGISTERS; reg++)
		if (registers & REGISTER_BIT(reg))
			eval->path.registers[reg] =
				keep(eval, (struct value){ ORIGIN_COMPUTED, .reg = reg,
							   .id = eval->path.at });
}

static const struct tls_slot *tls_slot_at(struct eval *eval, const struct value *address,
					  enum tls_slot_kind kind)
{
	const struct tls_slot *slot = NULL;
	uint64_t at;

	if (value_is_number(address, &at) && binary_got_holds(eval->bin, at))
		slot = binary_tls_slot(eval->bin, at);
	return slot && slot->kind == kind ? slot : NULL;
}

/* A library finds its thread-local variables by a call: of __tls_get_addr() with a slot of the GOT,
 * or of the function in a descriptor, which changes no other register. */
static void run_call(struct eval *eval)
{
	const struct value *argument = eval_register(eval, convention.arguments[0]);
	const struct tls_slot *module = tls_slot_at(eval, argument, TLS_SLOT_MODULE);
	const struct tls_slot *descriptor = tls_slot_at(
		eval, value_address(eval_operand(eval, &eval->insn->from)), TLS_SLOT_DESCRIPTOR);
	struct value result = { ORIGIN_RETURNED, .id = eval->path.at, .source = argument };

	if (descriptor)
		result = (struct value){ ORIGIN_TLS_DISTANCE, .offset = descriptor->offset };
	else
		forget(eval, ~convention.preserved);
	if (module && !descriptor)
		result = (struct value){ ORIGIN_TLS, .offset = module->offset };
	eval->path.registers[convention.result] = keep(eval, result);
	eval->path.calls++;
}

static void set_register(struct eval *eval, const struct operand *operand,
			 const struct value *value)
{
	if (operand->kind == OPERAND_REGISTER && operand->reg != NO_REGISTER)
		eval->path.registers[operand->reg] =
			operand->size >= sizeof(uint32_t) ? value : computed(eval, value);
}

/* Does a store of a second word, or gives what a load of one gets; else NULL. */
static const struct value *move_second(struct eval *eval)
{
	const struct insn *insn = eval->insn;
	struct operand place = insn->to.kind == OPERAND_MEMORY ? insn->to : insn->from;

	if (insn->kind != INSN_MOVE || !insn->second.kind)
		return NULL;
	place.value += place.size;
	if (insn->to.kind != OPERAND_MEMORY)
		return eval_operand(eval, &place);
	store(&eval->path, eval_address(eval, &place), place.size,
	      eval_operand(eval, &insn->second));
	return NULL;
}

static void run_plain(struct eval *eval)
{
	const struct insn *insn = eval->insn;
	const struct value *outcome = eval_outcome(eval);
	const struct value *address = eval_address(eval, &insn->to);
	const struct value *stack = eval_register(eval, convention.stack);
	const struct value *second = move_second(eval);
	int base = address ? insn->to.reg : insn->from.reg;
	const struct value *stepped = insn->base_step ? add(eval, eval_register(eval, base),
							    number(eval, insn->base_step))
						      : NULL;
	struct path *path = &eval->path;

	if (insn->kind == INSN_PUSH || insn->kind == INSN_POP)
		stack = add(eval, stack, number(eval, insn->kind == INSN_POP ? WORD : -WORD));
	if (insn->kind == INSN_PUSH)
		store(path, stack, WORD, eval_operand(eval, &insn->from));
	if (address)
		store(path, address, insn->to.size, outcome);
	forget(eval, insn->written);
	if (insn->kind == INSN_PUSH || insn->kind == INSN_POP)
		path->registers[convention.stack] = stack;
	if (stepped)
		path->registers[base] = stepped;
	if (second)
		set_register(eval, &insn->second, second);
	set_register(eval, &insn->to, outcome);
}

/* A call that ends its function is of one that never returns, such as __stack_chk_fail(). */
static bool is_last_call(struct eval *eval, const struct insn *insn)
{
	struct extent function;

	if (insn->kind != INSN_CALL)
		return false;
	function = function_around(eval->bin, insn->address);
	return insn_end(insn) == function.address + function.size;
}

/* False if the path ends with this instruction. */
static bool run(struct eval *eval)
{
	const struct insn *insn = eval->insn;

	if (insn->kind == INSN_JUMP)
		return value_is_number(eval_operand(eval, &insn->from), &eval->path.at);
	if (insn->kind == INSN_CALL)
		run_call(eval);
	else
		run_plain(eval);
	if (insn->kind == INSN_BRANCH && eval->paths != EVAL_STRAIGHT &&
	    eval->pending.count < MAX_PENDING) {
		eval->path.at = insn->target;
		vec_push(&eval->pending, eval->path);
	}
	eval->path.at = insn_end(insn);
	return insn_runs_on(insn) && !is_last_call(eval, insn);
}

static int compare_keys(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool may_enter(struct eval *eval)
{
	const void *key = (const void *)(uintptr_t)eval->path.at;

	if (eval->path.steps++ >= eval->path_steps || eval->steps++ >= MAX_STEPS)
		return false;
	return eval->paths != EVAL_EACH_ONCE ||
	       (!tfind(key, &eval->seen, compare_keys) && tsearch(key, &eval->seen, compare_keys));
}

const struct insn *eval_next(struct eval *eval)
{
	bool goes_on = eval->insn && run(eval);

	for (;; goes_on = false) {
		if (!goes_on && !eval->pending.count)
			return eval->insn = NULL;
		if (!goes_on)
			eval->path = eval->pending.items[--eval->pending.count];
		eval->insn = may_enter(eval) ? decode(eval->decoder, eval->path.at) : NULL;
		if (eval->insn)
			return eval->insn;
	}
}

void eval_end_path(struct eval *eval)
{
	eval->insn = NULL;
}

struct eval *eval_open(struct binary *bin, uint64_t address, enum eval_paths paths, unsigned steps)
{
	struct eval *eval = xcalloc(1, sizeof(*eval));

	*eval = (struct eval){ bin, decoder_open(bin), paths, steps, .path.at = address };
	for (int reg = 0; reg < REGISTERS; reg++)
		eval->path.registers[reg] = keep(eval, (struct value){ ORIGIN_START, .reg = reg });
	vec_push(&eval->pending, eval->path);
	return eval;
}

struct eval *eval_export(struct binary *bin, const char *name, enum eval_paths paths,
			 unsigned steps)
{
	struct symbol function;

	return binary_export(bin, name, &function) ? eval_open(bin, function.address, paths, steps)
						   : eval_open(bin, 0, paths, 0);
}

static void leave_key(void *key)
{
	(void)key;
}

void eval_close(struct eval *eval)
{
	vec_each(value, &eval->values)
		free(*value);
	vec_free(&eval->values);
	vec_free(&eval->pending);
	tdestroy(eval->seen, leave_key);
	decoder_close(eval->decoder);
	free(eval);
}

int eval_holder(const struct eval *eval, const struct value *value)
{
	for (int reg = 0; reg < REGISTERS; reg++)
		if (value_equal(eval->path.registers[reg], value))
			return reg;
	return NO_REGISTER;
}

unsigned eval_calls(const struct eval *eval)
{
	return eval->path.calls;
}

bool eval_first_thread_local(struct binary *bin, const char *name, unsigned steps, uint64_t *offset)
{
	struct eval *eval = eval_export(bin, name, EVAL_EACH_ONCE, steps);
	const struct insn *insn;
	bool found = false;

	while (!found && (insn = eval_next(eval)))
		found = insn->kind == INSN_MOVE &&
			value_is_thread_local(eval_outcome(eval), offset);
	eval_close(eval);
	return found;
}
