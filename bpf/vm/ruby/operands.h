/* Reads the classes of what an exit's instruction is about to work on. */
#pragma once

#include "bpf/core/operands.h"
#include "bpf/vm/ruby/names.h"

#define MAX_SUPER_STEPS 16 /* from a singleton class, past the modules that extend it */
#define MAX_ARGUMENTS 0xffff

/* For each operand its enum ruby_type, or else its class; and the ID that the instruction names. */
struct met {
	__u64 classes[MAX_OPERANDS], id;
};

static __always_inline __u64 class_or_type(__u64 value)
{
	if (value & vm.layout.special.fixnum)
		return RUBY_INTEGER;
	if ((value & vm.layout.special.flonum_mask) == vm.layout.special.flonum)
		return RUBY_FLOAT;
	if ((__u8)value == vm.layout.special.symbol)
		return RUBY_SYMBOL;
	if (value == vm.layout.special.nil)
		return RUBY_NIL;
	if (!value || value == vm.layout.special.yes)
		return value ? RUBY_TRUE : RUBY_FALSE;
	return peek_word(value + vm.layout.class.klass) ?: RUBY_ANONYMOUS;
}

static long leave_singleton(__u32 index, __u64 *klass)
{
	if ((peek_word(*klass) & (vm.layout.type.mask | vm.layout.type.singleton)) ==
	    vm.layout.type.class)
		return 1;
	*klass = peek_word(*klass + vm.layout.class.super);
	return 0;
}

/* As `class` gives it. */
__noinline int add_operand(struct work *w, __u64 klass)
{
	struct text *name;
	__u64 bias;

	if (!w || !klass)
		return 0;
	if (klass < RUBY_TYPES) {
		operand_add(w, klass);
		return 0;
	}
	bias = cursor_of(w)->bias;
	name = &cursor_of(w)->method;
	bpf_loop(MAX_SUPER_STEPS, leave_singleton, &klass, 0);
	if (read_text(name, class_path(bias, klass)) && (__u8)peek_word(name->bytes) != '#')
		operand_add_named(w, name->bytes, name->size, name->hash);
	else
		operand_add(w, RUBY_ANONYMOUS);
	return 0;
}

/* Returns how far below the top of the stack the receiver is. */
static __always_inline __u64 read_call(__u64 data, __u64 *id)
{
	__u64 info = peek_word(data + vm.layout.call.ci), count, flags;

	if (info & vm.layout.call.embedded) {
		*id = info >> (vm.layout.call.id_shift & 63);
		count = info >> (vm.layout.call.argc_shift & 63) & vm.layout.call.argc_mask;
		flags = info >> (vm.layout.call.flag_shift & 63);
	} else {
		*id = peek_word(info + vm.layout.call.mid);
		count = peek_word(info + vm.layout.call.argc) & MAX_ARGUMENTS;
		flags = peek_word(info + vm.layout.call.flag);
	}
	return 1 + count + !!(flags & vm.layout.call.block_argument);
}

static __always_inline void read_met(struct cursor *cursor, __u64 takes, struct met *met)
{
	__u64 values[MAX_OPERANDS] = { 0 }, count = takes < RUBY_TAKES_RECEIVER ? takes : 1;
	__u64 first = cursor->frame.sp - count * 8;

	if (takes == RUBY_TAKES_RECEIVER) {
		first = cursor->frame.sp - read_call(peek_word(cursor->frame.pc + 8), &met->id) * 8;
	} else if (takes == RUBY_TAKES_SELF) {
		first = cursor->cfp + vm.layout.frame.self;
		met->id = peek_word(cursor->frame.pc + 8);
	}
	if (!peek(&values, first))
		return;
	for (__u64 i = 0; i < MAX_OPERANDS; i++)
		met->classes[i] = i < count ? class_or_type(values[i]) : 0;
}

/* For the frame that read_frame() has just read. Names are found once in an epoch of the heap. */
__noinline __u64 operands_met(struct work *w, __u32 opcode)
{
	__u64 takes = vm.takes[opcode % RUBY_MAX_OPCODES], key;
	struct seen_frame *kept, seen;
	struct cursor *cursor;
	struct met met = { 0 };

	if (!w || !takes)
		return 0;
	cursor = cursor_of(w);
	read_met(cursor, takes, &met);
	key = mix(mix(mix(cursor->epoch + met.id, met.classes[0]), met.classes[1]), met.classes[2]);
	kept = bpf_map_lookup_elem(&seen_frames, &(__u32){ key % SEEN_FRAMES });
	if (!kept)
		return 0;
	seen = *kept;
	if (cursor->epoch && seen.check == seen_check(key, &seen))
		return seen.id;
	operands_begin(w);
	for (int i = 0; i < MAX_OPERANDS; i++)
		add_operand(w, met.classes[i]);
	if (met.id && read_text(&cursor->method, id_name(cursor->bias, met.id)))
		operand_set_member(w, cursor->method.bytes, cursor->method.size,
				   cursor->method.hash);
	drop_excerpts(cursor); /* sending takes their memory */
	seen.id = operands_id(w);
	seen.check = seen_check(key, &seen);
	if (code_is_known(seen.id))
		*kept = seen;
	return seen.id;
}
