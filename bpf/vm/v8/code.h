/* From an address to the Code that holds it, and from a place in code or bytecode to its source. */
#pragma once

#include "bpf/vm/v8/arch/arch.h"
#include "bpf/vm/v8/functions.h"

#define STREAM_CODE 8 /* the words of an InstructionStream after its map */
#define STREAM_RELOCATIONS 16
#define MAX_CODE_BYTES (16 << 20)
#define MAX_TABLE_BYTES (1 << 20)
#define PAGE_BYTES (256 << 10) /* of V8's heap; only a huge function is on more than one */
#define SECOND_BITS 30
#define VARINT_BYTES 8
#define WINDOW_BYTES 512

/* How far a search through the relocations has come. */
struct notes {
	__u64 at, end; /* they are read downwards */
	__u64 pc, from, exits;
	__s32 position, inlining, reason;
	__u32 first_mode, last_mode, after_call;
	__u32 whole; /* read them all, to prove `first_mode` */
	__u32 found, sound;
};

/* And a search through a table of numbers, each of 7 bits to a byte. */
struct table {
	__u64 at, end, window;
	__s64 offset, wanted;
	__u64 value, bytecode;
};

struct walk {
	struct text text;
	__u64 fp, pc; /* of the next frame; 0 past the last */
	__u64 sp;     /* nothing below it is live */
	/* The functions of the last optimised frame that are still to come. */
	__u64 data; /* 0 for none */
	__s32 position, inlining;
	__u64 start, code; /* of the last code found */
	__u64 instruction; /* its address, in the first frame if that is interpreted */
	__u8 is_innermost; /* the next frame is the one that the registers are of */
	__u8 in_native;	   /* the frames so far may all have been of C++ */
	union {
		struct notes notes;
		struct table table;
	};
};

_Static_assert(sizeof(struct walk) <= sizeof(((struct work *)0)->local), "the walk must fit");

static __always_inline struct walk *walk_of(struct work *w)
{
	return (struct walk *)w->local;
}

static __always_inline __u64 code_starting_at(__u64 start)
{
	__u64 code = peek_word(start - vm.layout.stream_header + STREAM_CODE);

	return code % 8 == 1 && !(code >> 48) && field(code, vm.layout.code_start) == start ? code
											    : 0;
}

static long look_for_header(__u32 step, struct work **context)
{
	struct walk *walk = walk_of(*context);

	walk->code = code_starting_at(walk->start);
	if (walk->code)
		return 1;
	walk->start -= CODE_ALIGNMENT;
	return 0;
}

/* The Code whose instructions hold an address, or 0. A function does not lead to it once it is
 * invalidated, nor if it was entered in a loop; but its instructions follow a pointer to it. */
__noinline __u64 find_code(struct work *w, __u64 pc, __u32 max_bytes)
{
	struct work *context = w;

	if (!w)
		return 0;
	walk_of(w)->start = pc & ~(CODE_ALIGNMENT - 1ULL);
	walk_of(w)->code = 0;
	bpf_loop(max_bytes / CODE_ALIGNMENT + 1, look_for_header, &context, 0);
	return ONCE(walk_of(w)->code);
}

/* The same for an address that may well be in no Code, such as in V8's copy of its builtins. How
 * far each page has none, and where the code around an address starts, are remembered for about a
 * second. */
__noinline __u64 find_any_code(struct work *w, __u64 pc)
{
	__u64 page = pc & -PAGE_BYTES, question = mix(page, bpf_ktime_get_ns() >> SECOND_BITS),
	      empty, start;

	if (!w || pc - w->thread.bias - vm.text < vm.text_size)
		return 0;
	empty = recall(question) ?: page;
	if (pc <= empty)
		return 0;
	start = recall(question + pc);
	if (start && find_code(w, start, 0))
		return ONCE(walk_of(w)->code);
	if (find_code(w, pc, pc - empty))
		remember(question + pc, ONCE(walk_of(w)->start));
	else
		remember(question, pc);
	return ONCE(walk_of(w)->code);
}

/* A large function's table has thousands of entries, so it is read ahead, into w->piece.bytes. */
static __always_inline __u64 next_bytes(struct work *w, struct table *table)
{
	__u64 skipped = table->at - table->window;

	if (skipped > WINDOW_BYTES - VARINT_BYTES) {
		if (bpf_probe_read_user(w->piece.bytes, WINDOW_BYTES, (void *)table->at))
			return peek_word(table->at);
		table->window = table->at;
		skipped = 0;
	}
	return *(__u64 *)(w->piece.bytes + skipped % WINDOW_BYTES);
}

static __always_inline __u64 next_number(struct work *w, struct table *table)
{
	__u64 bytes = next_bytes(w, table), number = 0;

	for (int i = 0; i < VARINT_BYTES; i++, bytes >>= 8) {
		number |= (bytes & 0x7f) << 7 * i;
		table->at++;
		if (!(bytes & 0x80))
			break;
	}
	return number;
}

/* Returns a hash of the question. The collector moves tables, so the address alone will not do. */
static __always_inline __u64 table_open(struct table *table, __u64 array, __s64 wanted)
{
	table->at = array - 1 + vm.layout.array_data;
	table->end = table->at + small_integer(field(array, vm.layout.array_length));
	table->wanted = wanted;
	table->value = table->window = 0;
	return mix(mix(table->end, wanted), peek_word(table->at));
}

/* An entry is two steps: of the offset, with flags below it; and of the position, with its sign. */
static long next_position(__u32 index, struct work **context)
{
	struct table *table = &walk_of(*context)->table;
	__u64 step;

	if (table->at >= table->end)
		return 1;
	table->offset += next_number(*context, table) >> vm.layout.flag_bits;
	if (table->offset > table->wanted)
		return 1;
	step = next_number(*context, table);
	table->value += step >> 1 ^ -(step & 1);
	return 0;
}

/* The SourcePosition at an offset, by a table of them; 0 if there is none. */
__noinline __u64 position_at(struct work *w, __u64 array, __u32 offset)
{
	struct work *context = w;
	__u64 question, known;

	if (!w || !(array & 1))
		return 0;
	question = table_open(&walk_of(w)->table, array, offset);
	if ((known = recall(question)))
		return known;
	walk_of(w)->table.offset =
		-1; /* the function's own entry comes before its first bytecode */
	bpf_loop(MAX_TABLE_BYTES, next_position, &context, 0);
	return remember(question, ONCE(walk_of(w)->table.value));
}

/* Baseline code has a table of lengths: its prologue's, and then that of each bytecode's code. */
static long next_length(__u32 index, struct work **context)
{
	struct table *table = &walk_of(*context)->table;
	__u64 bytes, scale;

	table->offset += next_number(*context, table);
	if (table->offset > table->wanted || table->at >= table->end)
		return 1;
	if (!index)
		return 0;
	bytes = peek_word(table->bytecode + table->value);
	scale = (__u8)bytes + 1;
	barrier_var(scale);
	if (scale < V8_SCALES)
		table->value += 1 + vm.bytecode_sizes[scale][(__u8)(bytes >> 8)];
	else
		table->value += vm.bytecode_sizes[0][(__u8)bytes];
	return 0;
}

/* The offset of the bytecode that the baseline code just found runs at `pc`. */
__noinline __u32 baseline_offset(struct work *w, __u64 bytecode, __u64 pc)
{
	struct work *context = w;
	struct walk *walk;
	__u64 question, known;

	if (!w)
		return 0;
	walk = walk_of(w);
	question = table_open(&walk->table, field(walk->code, vm.layout.code_positions),
			      pc - walk->start);
	if ((known = recall(question)))
		return known;
	walk->table.offset = 0;
	walk->table.bytecode = bytecode - 1 + vm.layout.bytecode_data;
	bpf_loop(MAX_TABLE_BYTES, next_length, &context, 0);
	return remember(question, ONCE(walk->table.value));
}
