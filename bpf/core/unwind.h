/* Unwinds a machine stack by the loader's table, and adds its frames to the stack being built. */
#pragma once

#include "bpf/core/tally.h"

#define WORD_BYTES 8ULL
#define SEARCHED_WORDS 128	    /* for the caller of code that has no rule */
#define MAX_GUESSED_BYTES (1 << 20) /* of such a frame */
#define MAX_SEARCH_STEPS 32

#ifdef __bpf__
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* settings.unwind_rows */
	__type(key, __u32);
	__type(value, struct unwind_row);
} unwind_rows SEC(".maps");

/* Two lists, so that the loader can write one while the other is in use. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* with settings.native, 2 * MAX_REGIONS */
	__type(key, __u32);
	__type(value, struct unwind_region);
} unwind_regions SEC(".maps");

#define unwind_row(index) \
	((struct unwind_row *)bpf_map_lookup_elem(&unwind_rows, &(__u32){ index }))
#define unwind_region(index) \
	((struct unwind_region *)bpf_map_lookup_elem(&unwind_regions, &(__u32){ index }))
#else
#define unwind_row(index) (&host->unwind_rows[index])
#define unwind_region(index) (&host->unwind_regions[index])
#endif

/* A walker defines this as true if its VM keeps guest frames on the machine stack. It then walks
 * generated code itself, and at each STEP_NATIVE_BOUNDARY says where to go on, by unwind_past(). */
#ifndef SHARES_MACHINE_STACK
#define SHARES_MACHINE_STACK false
#endif

static __always_inline bool follows_a_call(__u64 address)
{
	return call_before(peek_word(address - WORD_BYTES)) != CALL_NONE;
}

/* Both leave `low` just past the last entry that starts at or before `wanted`. */
static __always_inline long halve_range(struct unwinding *u, __u32 middle, __u64 start)
{
	if (start <= u->wanted)
		u->low = middle + 1;
	else
		u->high = middle;
	return u->low >= u->high;
}

static long halve_regions(__u32 step, struct work **context)
{
	struct unwinding *u = &(*context)->unwinding;
	__u32 middle = (u->low + u->high) / 2;
	const struct unwind_region *region = unwind_region(middle);

	return !region || halve_range(u, middle, region->start);
}

static long halve_rows(__u32 step, struct work **context)
{
	struct unwinding *u = &(*context)->unwinding;
	__u32 middle = (u->low + u->high) / 2;
	const struct unwind_row *row = unwind_row(middle);

	return !row || halve_range(u, middle, row->address);
}

/* Sets `region`, and is false if no file's code is at the address. */
__noinline int find_region(struct work *w, __u64 address)
{
	const struct unwind_region *region;
	__u32 first = ONCE(shared.first_region);
	struct work *context = w;

	if (!settings.native || !w)
		return false;
	w->unwinding.low = first;
	w->unwinding.high = first + MAX_REGIONS;
	w->unwinding.wanted = address;
	bpf_loop(MAX_SEARCH_STEPS, halve_regions, &context, 0);
	region = w->unwinding.low > first ? unwind_region(w->unwinding.low - 1) : NULL;
	if (!region || address >= region->end)
		return false;
	w->unwinding.region = *region;
	return true;
}

/* Sets `row` for an address of the region just found. */
static __always_inline void find_row(struct work *w, __u64 address)
{
	struct unwinding *u = &w->unwinding;
	const struct unwind_row *row;
	struct work *context = w;

	if (!u->region.rows)
		return;
	u->low = u->region.first_row;
	u->high = u->low + u->region.rows;
	u->wanted = address - u->region.bias;
	bpf_loop(MAX_SEARCH_STEPS, halve_rows, &context, 0);
	if (u->low > u->region.first_row && (row = unwind_row(u->low - 1)))
		u->row = *row;
}

/* Moves to the caller of the frame at `address`. An address of 0 for what is saved stands for the
 * register. */
static __always_inline bool leave_saved(struct unwinding *u, __u64 address, __u64 return_at,
					__u64 frame_at)
{
	if (HAS_LINK_REGISTER && !return_at) {
		if (!u->is_interrupted || address < u->sp)
			return false;
		u->pc = u->link;
	} else if (address < u->sp + !HAS_LINK_REGISTER ||
		   !peek(&u->pc, return_at)) { /* libffi has an empty frame */
		return false;
	}
	if (frame_at)
		u->fp = peek_word(frame_at);
	u->pc = CODE_ADDRESS(u->pc);
	u->sp = address;
	u->is_interrupted = u->is_sp_loose = false;
	return true;
}

static __always_inline bool leave_frame(struct unwinding *u, __u64 base, __u64 bytes, __u8 saved)
{
	return leave_saved(u, base + bytes, SAVED_RETURN_AT(base, bytes, saved),
			   SAVED_FRAME_AT(base, bytes, saved));
}

static __always_inline bool leave_record(struct unwinding *u, __u64 record)
{
	bool left = leave_saved(u, record + FRAME_RECORD_BYTES,
				record + FRAME_RECORD_BYTES - RETURN_BELOW_FRAME, record);

	u->is_sp_loose = HAS_LINK_REGISTER;
	return left;
}

/* Makes the caller of a frame that has a frame pointer the next to unwind. */
static __always_inline void unwind_past(struct work *w, __u64 frame)
{
	if (!settings.native)
		return;
	w->unwinding.sp = w->unwinding.pc = 0;
	leave_record(&w->unwinding, frame);
}

static __always_inline bool follow_row(struct work *w, struct unwinding *u)
{
	__u64 bytes = u->row.words * WORD_BYTES, base = u->sp;

	switch (u->row.kind) {
	case UNWIND_STACK:
		if (!HAS_LINK_REGISTER || !u->is_sp_loose)
			break;
		/* The frame pointer leads to this frame's record, whose place in it the row gives.
		 */
		if (!SAVED_FRAME_AT(base, bytes, u->row.saved))
			return false;
		base += u->fp - SAVED_FRAME_AT(base, bytes, u->row.saved);
		break;
	case UNWIND_FRAME:
		base = u->fp;
		break;
	case UNWIND_REALIGNED:
		base = peek_word(u->fp - bytes);
		u->fp = peek_word(u->fp);
		return leave_frame(u, base, 0, 0);
	case UNWIND_STORED:
		base = peek_word(u->sp + bytes);
		bytes = WORD_BYTES;
		break;
	case UNWIND_STUB:
		bytes = STUB_FRAME_BYTES(u->pc);
		break;
	case UNWIND_SIGNAL:
		u->is_interrupted = true;
		u->link = HAS_LINK_REGISTER ? peek_return(base + SIGNAL_SAVED_LINK) : 0;
		return peek(&u->pc, base + SIGNAL_SAVED_PC) &&
		       peek(&u->fp, base + SIGNAL_SAVED_FP) && peek(&u->sp, base + SIGNAL_SAVED_SP);
	default:
		base = REGS_NUMBERED(&w->thread.regs, u->row.kind - UNWIND_REGISTER);
	}
	return leave_frame(u, base, bytes, u->row.saved);
}

/* No file's code calls generated code directly. */
static long search_return(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct unwinding *u = &w->unwinding;
	__u64 word;
	int call;

	if (!peek(&word, u->searched + index * WORD_BYTES))
		return 1;
	if (!find_region(w, word))
		return 0;
	call = call_before(peek_word(word - WORD_BYTES));
	if (call == CALL_NONE || (call == CALL_DIRECT && u->was_called_indirectly))
		return 0;
	u->found = u->searched + index * WORD_BYTES + RETURN_BELOW_FRAME;
	return 1;
}

/* The address of the frame that the first return address from `start` on belongs to, or 0. */
static __always_inline __u64 frame_above(struct work *w, __u64 start)
{
	struct work *context = w;

	w->unwinding.searched = start;
	w->unwinding.found = 0;
	bpf_loop(SEARCHED_WORDS, search_return, &context, 0);
	return ONCE(w->unwinding.found);
}

__noinline __u64 search_frame(struct work *w, __u64 start)
{
	return settings.native && w ? frame_above(w, start) : 0;
}

/* What the instruction is that the frame pointer's frame returns past, if that is a frame. */
static __always_inline int call_by_frame_pointer(const struct unwinding *u)
{
	__u64 address = peek_word(u->fp + FRAME_RECORD_BYTES - RETURN_BELOW_FRAME);

	if (u->fp % WORD_BYTES || u->fp - u->sp >= MAX_GUESSED_BYTES)
		return CALL_NONE;
	return call_before(peek_word(address - WORD_BYTES));
}

/* A JIT's code runs in the interpreter's frame, keeps a frame pointer, or leaves that alone. */
static __always_inline bool leave_generated(struct work *w, struct unwinding *u)
{
	__u64 own =
		settings.jit_frame.kind == UNWIND_STACK ? settings.jit_frame.words * WORD_BYTES : 0;
	int call = own ? CALL_NONE : call_by_frame_pointer(u);

	if (settings.jit_frame.kind == UNWIND_FRAME || call > CALL_DIRECT ||
	    (call && !find_region(w, peek_word(u->fp + FRAME_RECORD_BYTES - RETURN_BELOW_FRAME))))
		return leave_record(u, u->fp);
	u->was_called_indirectly = !own;
	return leave_frame(u, search_frame(w, own ? u->sp + own - RETURN_BELOW_FRAME : u->sp), 0,
			   settings.jit_frame.saved);
}

/* Assembly that aligns its stack keeps the old pointer in a register. */
static long search_from_register(__u32 index, struct work **context)
{
	struct work *w = *context;
	__u64 value = REGS_NUMBERED(&w->thread.regs, index);

	return value % WORD_BYTES == 0 && value - w->unwinding.sp < MAX_GUESSED_BYTES &&
	       frame_above(w, value);
}

/* For assembly, and for musl. A return address from far up the stack may be a stale one, so a
 * frame of address 0 marks the doubt. */
static __always_inline bool leave_undescribed(struct work *w, struct unwinding *u, bool innermost)
{
	struct work *context = w;
	__u64 found;

	u->was_called_indirectly = false;
	found = search_frame(w, u->sp);
	if (call_by_frame_pointer(u) && (!found || found >= u->fp + FRAME_RECORD_BYTES))
		return leave_record(u, u->fp);
	if (!found && innermost)
		bpf_loop(NUMBERED_REGISTERS, search_from_register, &context, 0);
	found = ONCE(u->found);
	if (found && found != u->sp + RETURN_BELOW_FRAME)
		stack_push(w, 0, FRAME_NATIVE);
	return leave_frame(u, found, 0, 0);
}

/* Where there is a link register, the ABI has every function that calls keep a frame pointer, and
 * generated code leaves that alone if it keeps none. What has no rule in a file is mostly the PLT.
 */
static __always_inline bool leave_without_row(struct work *w, struct unwinding *u, bool generated,
					      bool innermost)
{
	if (!HAS_LINK_REGISTER)
		return generated ? leave_generated(w, u) : leave_undescribed(w, u, innermost);
	if (!generated && u->is_interrupted &&
	    u->link != peek_return(u->fp + FRAME_RECORD_BYTES - RETURN_BELOW_FRAME) &&
	    follows_a_call(u->link)) {
		bool left = leave_frame(u, u->sp, 0, 0);

		u->is_sp_loose = true;
		return left;
	}
	return u->fp - u->sp < MAX_GUESSED_BYTES && leave_record(u, u->fp);
}

static __always_inline long end_unwinding(struct unwinding *u, enum unwound end)
{
	u->end = end;
	return 1;
}

static long unwind_frame(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct unwinding *u = &w->unwinding;
	/* The byte before a return address is within the call, which may end its function. */
	__u64 address = u->pc - !u->is_interrupted;
	bool innermost = !index && u->is_interrupted, in_file, generated, whole_file_lacks;

	if (!u->pc && index)
		return end_unwinding(u, UNWOUND_TO_ROOT);
	u->row.kind = UNWIND_NONE;
	in_file = find_region(w, address);
	if (in_file)
		find_row(w, address);
	if (!u->row.kind && IS_SIGNAL_RETURN(peek_word(u->pc)))
		u->row.kind = UNWIND_SIGNAL;
	if (u->row.kind >= UNWIND_REGISTER && !innermost)
		u->row.kind = UNWIND_NONE;
	generated = !in_file || (SHARES_MACHINE_STACK && u->region.is_vm && !u->row.kind);
	if (SHARES_MACHINE_STACK && generated) {
		if (innermost)
			stack_push(w, address, FRAME_GENERATED);
		return end_unwinding(u, UNWOUND_TO_GUEST);
	}
	/* The bottom of a fiber's stack is an address that was put there by hand. */
	if (in_file && !u->row.kind && !u->is_interrupted && !follows_a_call(u->pc))
		return end_unwinding(u, UNWOUND_TO_ROOT);
	if (!stack_push(w, address, generated ? FRAME_GENERATED : FRAME_NATIVE))
		return 1;
	if (u->row.kind == UNWIND_ROOT)
		return end_unwinding(u, UNWOUND_TO_ROOT);
	whole_file_lacks = in_file && !u->region.rows && !innermost;
	if (u->row.kind ? follow_row(w, u) : leave_without_row(w, u, generated, innermost))
		return 0;
	/* Nothing marks the root in a C library that has no rules. */
	return end_unwinding(u, whole_file_lacks ? UNWOUND_TO_ROOT : UNWOUND_TO_NOWHERE);
}

/* Unwinds from w->unwinding's registers, and sets its `end`. It leaves room for guest frames. */
__noinline int unwind(struct work *w)
{
	__u32 most = stack_room() * 3 / 4;
	struct work *context = w;

	if (!settings.native || !w)
		return 0;
	w->unwinding.end = UNWOUND_TO_LIMIT;
	bpf_loop(most, unwind_frame, &context, 0);
	if (w->unwinding.end == UNWOUND_TO_NOWHERE)
		stack_push(w, 0, FRAME_NATIVE);
	if (w->unwinding.end > w->unwinding.worst)
		w->unwinding.worst = w->unwinding.end;
	return 0;
}

static __always_inline void unwind_thread(struct work *w, const struct thread_ref *thread)
{
	if (!settings.native)
		return;
	w->unwinding.pc = REGS_PC(&thread->regs);
	w->unwinding.sp = REGS_STACK(&thread->regs);
	w->unwinding.fp = REGS_FRAME(&thread->regs);
	w->unwinding.link = REGS_LINK(&thread->regs);
	w->unwinding.is_interrupted = true;
	w->unwinding.is_sp_loose = false;
	w->unwinding.worst = UNWOUND_TO_ROOT;
	unwind(w);
}

/* How a stack ends whose guest frames end so. */
static __always_inline enum stack_end unwound_end(const struct work *w, enum stack_end guest)
{
	if (!settings.native || guest != STACK_WHOLE)
		return guest;
	if (w->unwinding.worst == UNWOUND_TO_LIMIT)
		return STACK_CUT;
	return w->unwinding.worst == UNWOUND_TO_NOWHERE || w->unwinding.end == UNWOUND_TO_GUEST
		       ? STACK_FAILED
		       : STACK_WHOLE;
}
