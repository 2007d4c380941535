/* Counts the hits of a VM's own USDT probes. The site's cookie picks a layout, which says where
 * the arguments are and what they mean. */
#include "bpf/vm/usdt/abi.h"
#include "bpf/core/local.h"
#include "bpf/core/frames.h"
#include "bpf/core/thread.h"
#include "bpf/core/tally.h"

#define LOWEST_ADDRESS 0x10000 /* nothing is mapped below it, so this is a number and no text */

VM_CONFIG(struct usdt_config);

/* The state of one hit, in w->local. */
struct hit {
	__u64 registers[USDT_REGISTERS];
	__u64 bias, text_hash;
	__u64 values[USDT_LABELS], lengths[USDT_LABELS];
	__u32 layout, failed;
};

_Static_assert(sizeof(struct hit) <= sizeof(((struct work *)0)->local), "a hit must fit");

struct last_op {
	__u64 id, value, length, opened_at;
	__u32 layout, generation;
};

THREAD_LOCAL(last_op, struct last_op)

static __always_inline struct hit *hit_of(struct work *w)
{
	return (struct hit *)w->local;
}

static __always_inline const volatile struct usdt_layout *layout_of(struct work *w)
{
	return &vm.layouts[ONCE(hit_of(w)->layout) % USDT_MAX_LAYOUTS];
}

/* The verifier allows no variable offset into the context, so the registers are copied. */
static __always_inline void hit_begin(struct work *w, struct pt_regs *ctx)
{
	struct hit *hit = hit_of(w);

	hit->registers[USDT_ZERO] = 0;
#pragma unroll
	for (int reg = 1; reg <= USDT_LEADING_REGISTERS; reg++)
		hit->registers[reg] = ((volatile __u64 *)ctx)[reg - 1];
	hit->registers[USDT_STACK] = REGS_STACK(ctx);
	hit->bias = site_bias(ctx);
	hit->layout = site_value(ctx);
	hit->failed = 0;
}

static __always_inline bool hit_is_lost(struct work *w)
{
	if (!ONCE(hit_of(w)->failed))
		return false;
	lose(LOSS_READ_FAILED, 1);
	return true;
}

static __always_inline __u64 register_value(struct hit *hit, __u64 reg)
{
	return reg < USDT_REGISTERS ? hit->registers[reg] : 0;
}

/* The operand's value, or for one in memory its address. */
static __always_inline __u64 operand_sum(struct work *w,
					 const volatile struct usdt_operand *operand)
{
	return operand->displacement + register_value(hit_of(w), operand->base) +
	       (register_value(hit_of(w), operand->index) << operand->scale) +
	       hit_of(w)->bias * operand->relocated +
	       (operand->thread_local ? thread_pointer() : 0);
}

static __always_inline __u64 evaluate(struct work *w, __u64 number)
{
	const volatile struct usdt_operand *operand = &layout_of(w)->operands[number];
	__u64 value, size = operand->size, unused_bits = 64 - 8 * size;

	if (!size || size > sizeof(value))
		return 0;
	value = operand_sum(w, operand);
	if (operand->memory && bpf_probe_read_user(&value, size, (void *)value))
		hit_of(w)->failed = 1;
	value = value >> 8 * operand->high_byte << unused_bits;
	return operand->is_signed ? (__s64)value >> unused_bits : value >> unused_bits;
}

/* The same as a function, which the verifier checks only once. */
__noinline __u64 operand_value(struct work *w, __u64 number)
{
	return w && number < USDT_OPERANDS ? evaluate(w, number) : 0;
}

static __always_inline bool has(struct work *w, __u32 number)
{
	return layout_of(w)->operands[number].size;
}

static long hash_word(__u64 index, struct work **context)
{
	struct work *w = *context;
	__u64 *words = (__u64 *)w->piece.bytes;

	hit_of(w)->text_hash = mix(hit_of(w)->text_hash, words[index % (PIECE_BYTES / 8)]);
	return 0;
}

/* A VM frees names and reuses their memory, so a text is known by its contents. One on a page that
 * the target has never touched cannot be read here: its address stands in, and the loader reads it.
 * `length` is negative for a text that ends with a NUL. */
__noinline __u64 text_hash(struct work *w, __u64 address, __s64 length)
{
	if (!w || !address)
		return 0;
	address = DATA_ADDRESS(address);
	if (address < LOWEST_ADDRESS || (__s64)address < 0) {
		hit_of(w)->failed = 1;
		return 0;
	}
	if (length < 0)
		length =
			bpf_probe_read_user_str(w->piece.bytes, USDT_MAX_TEXT, (void *)address) - 1;
	else if (bpf_probe_read_user(w->piece.bytes, length &= USDT_MAX_TEXT - 1, (void *)address))
		length = -1;
	if (length < 0)
		return address;
	*(__u64 *)&w->piece.bytes[length & (USDT_MAX_TEXT - 1)] = 0;
	hit_of(w)->text_hash = length + 1;
	bpf_loop(((__u64)length + 7) / 8, hash_word, &w, 0);
	return hit_of(w)->text_hash;
}

/* For a field whose value alone stands for it. */
static __always_inline __u64 plain_label_read(struct work *w, __u64 field)
{
	hit_of(w)->values[field] = evaluate(w, field);
	hit_of(w)->lengths[field] = -1;
	return mix(layout_of(w)->forms[field], hit_of(w)->values[field]);
}

/* Reads a field that is a text or a number into the hit, and gives its hash. */
__noinline __u64 label_read(struct work *w, __u64 field)
{
	__u64 value, length = -1;

	if (!w || field >= USDT_LABELS)
		return 0;
	if (layout_of(w)->forms[field] != USDT_TEXT)
		return plain_label_read(w, field);
	value = operand_value(w, field);
	if (layout_of(w)->operands[USDT_LENGTH(field)].size) {
		length = operand_value(w, USDT_LENGTH(field));
		hit_of(w)->failed |= length >> 63;
		if (length >= USDT_MAX_TEXT)
			length = USDT_MAX_TEXT - 1;
	}
	hit_of(w)->values[field] = value;
	hit_of(w)->lengths[field] = length;
	return text_hash(w, value, length);
}

/* Sends a field that label_read() has read as one part. True if it is a number. */
__noinline int label_send(struct work *w, __u64 id, __u32 part, __u64 field)
{
	__u64 value, length;

	if (!w || field >= USDT_LABELS)
		return 0;
	value = hit_of(w)->values[field];
	length = hit_of(w)->lengths[field];
	if (layout_of(w)->forms[field] == USDT_NUMBER)
		return 1;
	if ((__s64)length < 0)
		code_send_string(w, id, part, value);
	else if (value)
		code_send(w, id, part, value, length);
	return 0;
}

static __always_inline void label_announce(struct work *w, __u64 id, enum usdt_field field)
{
	struct usdt_facts facts = { .values = { hit_of(w)->values[field] } };

	facts.numeric = label_send(w, id, USDT_PART_NAME, field);
	code_send_value(w, id, USDT_PART_FACTS, facts);
	code_commit(w, id);
}

/* Reading the target's memory is half the cost of counting an opcode. If the field comes from a
 * table that never changes, its place there stands for it: this is then its id, else 0. */
static __always_inline __u64 table_entry_id(struct work *w, enum usdt_field field)
{
	const volatile struct usdt_layout *layout = layout_of(w);
	__u64 address;

	if (settings.pairs || !layout->operands[field].memory || layout->forms[field] == USDT_TEXT)
		return 0;
	address = operand_sum(w, &layout->operands[field]);
	if (address - hit_of(w)->bias - layout->fixed_start >= layout->fixed_size)
		return 0;
	return code_id(mix(mix(USDT_FIELDS, hit_of(w)->layout * USDT_LABELS + field), address));
}

/* The code id of an opcode or a reason; 0 if the probe has none. This is the path of every opcode,
 * so it makes no call that it can do without. */
static __always_inline __u64 label_id(struct work *w, enum usdt_field field)
{
	__u64 id = table_entry_id(w, field), hash;

	if (!has(w, field) || (id && code_is_known(id)))
		return id;
	hash = layout_of(w)->forms[field] == USDT_TEXT ? label_read(w, field)
						       : plain_label_read(w, field);
	id = id ?: code_id(mix(field, hash));
	if (!ONCE(hit_of(w)->failed) && !code_is_known(id))
		label_announce(w, id, field);
	return id;
}

/* The code id of the function that the probe names; 0 if it names none. */
__noinline __u64 function_id(struct work *w)
{
	__u64 hash;

	if (!w || !has(w, USDT_NAME))
		return 0;
	hash = layout_of(w)->builtin;
	for (int field = USDT_NAME; field <= USDT_FILE; field++) {
		hit_of(w)->values[field] = 0;
		hash = mix(hash, has(w, field) ? label_read(w, field) : 0);
	}
	return code_id(layout_of(w)->line_is_key ? mix(hash, operand_value(w, USDT_LINE)) : hash);
}

/* Follows function_id(). */
__noinline int function_announce(struct work *w, __u64 id)
{
	struct usdt_facts facts = { 0 };

	if (!w || !id || ONCE(hit_of(w)->failed) || code_is_known(id))
		return 0;
	facts.line = operand_value(w, USDT_LINE);
	facts.builtin = layout_of(w)->builtin;
	/* The first fields and the first parts are numbered alike. */
	for (int field = USDT_NAME; field <= USDT_FILE; field++) {
		facts.values[field] = hit_of(w)->values[field];
		facts.numeric |= label_send(w, id, field, field) << field;
	}
	code_send_value(w, id, USDT_PART_FACTS, facts);
	return code_commit(w, id);
}

__noinline int leads_to(__u64 address, __u64 number, __u64 goal)
{
	const volatile struct usdt_path *path = &vm.guest_paths[number % USDT_PATHS];

	for (__u32 step = 0; step < USDT_MAX_STEPS && step < path->steps && address; step++)
		address = peek_word(address + path->offsets[step]);
	return address == goal;
}

static __always_inline bool calls_a_guest(struct work *w)
{
	__u64 callee, goal = layout_of(w)->guest_marker + hit_of(w)->bias;

	if (!has(w, USDT_CALLEE))
		return false;
	callee = operand_value(w, USDT_CALLEE);
	return leads_to(callee, 0, goal) || leads_to(callee, 1, goal);
}

/* Makes the key that of the thread's last opcode and this one. False if this one is its first. */
static __always_inline bool pair_up(struct work *w, struct count_key *key)
{
	struct hit *hit = hit_of(w);
	struct last_op before, *last = own_last_op();

	if (!last) {
		lose(LOSS_BUSY, 1);
		return false;
	}
	before = *last;
	*last = (struct last_op){ key->op,
				  hit->values[USDT_OPCODE],
				  hit->lengths[USDT_OPCODE],
				  ONCE(shared.opened_at),
				  hit->layout,
				  own_generation() };
	if (!before.id || before.opened_at != last->opened_at)
		return false;
	if (before.generation != last->generation && !code_is_known(before.id)) {
		hit->values[USDT_OPCODE] = before.value;
		hit->lengths[USDT_OPCODE] = before.length;
		hit->layout = before.layout;
		label_announce(w, before.id, USDT_OPCODE);
	}
	key->detail = key->op;
	key->op = before.id;
	return true;
}

PROBE(on_op)
{
	struct count_key key = { 0 };

	hit_begin(w, ctx);
	key.op = label_id(w, USDT_OPCODE);
	if (settings.trace) {
		if (!hit_is_lost(w))
			frame_op(w, key.op);
		return;
	}
	if (settings.by_function) {
		key.where = function_id(w);
		function_announce(w, key.where);
	}
	if (!hit_is_lost(w) && (!settings.pairs || pair_up(w, &key)))
		tally(&key, 1);
}

PROBE(on_enter)
{
	__u64 id, argc = ARGC_UNKNOWN, level;

	hit_begin(w, ctx);
	if (calls_a_guest(w))
		return;
	id = function_id(w);
	if (has(w, USDT_ARGC))
		argc = operand_value(w, USDT_ARGC);
	if (argc > ARGC_UNKNOWN)
		argc = ARGC_UNKNOWN;
	level = has(w, USDT_LEVEL) ? operand_value(w, USDT_LEVEL) : 0;
	function_announce(w, id);
	if (hit_is_lost(w))
		return;
	if (has(w, USDT_LEVEL))
		frame_enter(w, id, argc, level);
	else
		frame_push(w, id, argc);
}

PROBE(on_leave)
{
	__u64 value;

	hit_begin(w, ctx);
	value = has(w, USDT_LEVEL) ? operand_value(w, USDT_LEVEL) : function_id(w);
	if (hit_is_lost(w))
		return;
	if (has(w, USDT_LEVEL))
		frame_leave(w, value);
	else
		frame_pop(w, value);
}

PROBE(on_side_exit)
{
	struct count_key key = { 0 };
	__u64 function, line;

	hit_begin(w, ctx);
	key.op = label_id(w, USDT_OPCODE);
	key.detail = label_id(w, USDT_REASON);
	key.place = operand_value(w, USDT_ADDRESS);
	line = operand_value(w, USDT_LINE);
	function = function_id(w);
	function_announce(w, function);
	if (hit_is_lost(w))
		return;
	stack_begin(w);
	if (function)
		stack_push(w, function, line == FRAME_NATIVE ? 0 : line);
	tally_stack(w, &key, 1);
}

PROBE(on_enable)
{
}
