/* Finds the reason and the source position that the compiler noted for an exit, among the
 * relocations of its code.
 *
 * Their modes have other numbers in each release, and a stripped binary does not tell which. But
 * those that have data come last and in a fixed order, and with a wrong number for the first of
 * them the records do not add up. So each number is tried, once. */
#pragma once

#include "bpf/vm/v8/walk.h"

/* From the first. */
enum mode {
	MODE_CONSTANT_POOL,
	MODE_VENEER_POOL,
	MODE_POSITION,
	MODE_INLINING,
	MODE_REASON, /* one byte of data; the others have four */
	MODE_ID,
	MODE_NODE,
	MODE_JUMP, /* or the one after it */
};

#define LOWEST_FIRST_MODE 8
#define HIGHEST_FIRST_MODE 24
#define LONG_RECORD 3
#define MAX_RELOCATIONS (1 << 20)

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} first_mode SEC(".maps");

/* Seven bits a byte, lowest first, in units of 64 bytes of code. */
static __always_inline void take_jump(struct notes *notes, __u64 bytes)
{
	for (int i = 0; i < 4; i++, bytes >>= 8) {
		notes->pc += (bytes & 0x7f) << (6 + 7 * i);
		notes->at--;
		if (!(bytes & 0x80))
			break;
	}
}

/* An exit's notes end with its id. Some releases put them at its call, and others after that. */
static __always_inline void end_exit(struct walk *walk)
{
	struct notes *notes = &walk->notes;

	if (notes->exits)
		notes->after_call = notes->pc != notes->exits;
	notes->exits = 0;
	if (notes->after_call ? notes->pc == notes->from : notes->pc < notes->from) {
		walk->position = notes->position;
		walk->inlining = notes->inlining;
		notes->found = LABEL(notes->reason);
	}
	notes->position = notes->inlining = NO_POSITION;
}

/* False if the record cannot follow the one before. */
static __always_inline bool take_note(struct walk *walk, __u32 mode, __u8 step, __s32 value)
{
	struct notes *notes = &walk->notes;
	bool goes_on = mode == MODE_INLINING || mode == MODE_ID;
	bool must_go_on = notes->last_mode == MODE_POSITION || notes->last_mode == MODE_REASON;

	if (goes_on != must_go_on || (goes_on && (step || mode != notes->last_mode + 1)))
		return false;
	notes->last_mode = mode;
	notes->at -= mode == MODE_REASON ? 1 : 4;
	if (mode == MODE_POSITION)
		notes->position = value;
	else if (mode == MODE_INLINING)
		notes->inlining = value;
	else if (mode == MODE_REASON)
		notes->reason = (__u8)value;
	else if (mode == MODE_ID)
		end_exit(walk);
	return true;
}

/* A short record is one byte, with a step of the pc. A long one is a mode, a step and data. */
static long next_relocation(__u32 index, struct work **context)
{
	struct walk *walk = walk_of(*context);
	struct notes *notes = &walk->notes;
	__u64 bytes;
	__s32 mode;

	notes->sound = notes->at == notes->end || (!notes->whole && notes->pc > notes->from);
	if (notes->sound || notes->at < notes->end || !peek(&bytes, notes->at - 8))
		return 1;
	bytes = __builtin_bswap64(bytes);
	notes->at--;
	if ((bytes & 3) != LONG_RECORD) {
		notes->pc += (__u8)bytes >> 2;
		return 0;
	}
	mode = ((__u8)bytes >> 2) - notes->first_mode;
	if (mode >= MODE_JUMP) {
		take_jump(notes, bytes >> 8);
		return mode > MODE_JUMP + 1;
	}
	notes->pc += (__u8)(bytes >> 8);
	notes->at--;
	if (CODE_HAS_POOLS && (mode == MODE_CONSTANT_POOL || mode == MODE_VENEER_POOL)) {
		notes->at -= 4;
		return 0;
	}
	return mode >= 0 &&
	       (mode < MODE_POSITION || !take_note(walk, mode, bytes >> 8, bytes >> 16));
}

/* Reads the relocations of the code just found. The exits start where the word after the
 * inlinings says. */
__noinline int read_notes(struct work *w, __u64 from, __u32 mode, __u32 whole)
{
	struct work *context = w;
	struct walk *walk;
	__u64 array, end;

	if (!w)
		return false;
	walk = walk_of(w);
	array = vm.layout.code_relocations
			? field(walk->code, vm.layout.code_relocations)
			: peek_word(walk->start - vm.layout.stream_header + STREAM_RELOCATIONS);
	end = array - 1 + vm.layout.array_data;
	walk->notes = (struct notes){
		.at = end + small_integer(field(array, vm.layout.array_length)),
		.end = end,
		.pc = walk->start,
		.from = from,
		.exits = walk->start +
			 small_integer(element(walk->data, vm.layout.inlinings_index + 1)),
		.position = NO_POSITION,
		.inlining = NO_POSITION,
		.first_mode = mode,
		.whole = whole,
	};
	walk->position = walk->inlining = NO_POSITION;
	bpf_loop(MAX_RELOCATIONS, next_relocation, &context, 0);
	return ONCE(walk->notes.sound);
}

/* Sets the walk's position, and notes.found to the reason's label; to 0 if it has no notes. */
static __always_inline bool find_notes(struct work *w, __u64 from)
{
	__u32 zero = 0, *known = bpf_map_lookup_elem(&first_mode, &zero);
	bool sound = false;

	if (!known)
		return false;
	if (*known)
		return read_notes(w, from, *known, false);
	for (__u32 mode = LOWEST_FIRST_MODE; mode <= HIGHEST_FIRST_MODE; mode++) {
		if (!read_notes(w, from, mode, true))
			continue;
		if (ONCE(walk_of(w)->notes.found)) {
			*known = mode;
			return true;
		}
		sound = true;
	}
	walk_of(w)->position = walk_of(w)->inlining = NO_POSITION;
	walk_of(w)->notes.found = 0;
	return sound;
}
