/* Sends a code object's names to the loader when it is first seen, while they are sure to be
 * there:
 *
 *	__u64 id = code_id(mix(mix(name_hash, file_hash), first_line));
 *	if (!code_is_known(id)) {
 *		code_send(w, id, 0, name, name_size);
 *		code_send_string(w, id, 1, file);
 *		code_commit(w, id);
 *	}
 *
 * An id must change when the address is reused for other code. The more it rests on contents and
 * the less on addresses, the fewer ids a VM that makes and frees code will use. */
#pragma once

#include "bpf/core/core.h"

#define KNOWN_SETS 16384
#define KNOWN_WAYS 4

/* A cache: an id that falls out is merely sent again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_SETS);
	__type(key, __u32);
	__type(value, __u64[KNOWN_WAYS]);
} known_codes SEC(".maps");

static __always_inline __u64 code_id(__u64 hash)
{
	return hash | CODE_ID_BIT;
}

static __always_inline __u64 *known_set(__u64 mark)
{
	__u32 set = mark % KNOWN_SETS;

	return bpf_map_lookup_elem(&known_codes, &set);
}

/* The loader knows code by process, and forgets it at the end of a generation. */
static __always_inline __u64 known_mark(__u64 id)
{
	return id ^ own_generation();
}

static __always_inline bool code_is_known(__u64 id)
{
	__u64 mark = known_mark(id), *set = known_set(mark);

	return set && (set[0] == mark || set[1] == mark || set[2] == mark || set[3] == mark);
}

#define PIECE_HEAD __builtin_offsetof(struct piece_record, bytes)
#define PIECE_FAILED 0xffff /* in piece.kind until the commit: the ring was full */

static __always_inline void piece_start(struct work *w, __u64 id, __u32 part)
{
	if (w->piece.id != id)
		w->piece.kind = RECORD_PIECE;
	w->piece.slot = own_slot();
	w->piece.id = id;
	w->piece.part = part;
	w->piece.offset = 0;
	w->piece.address = 0;
}

static __always_inline void piece_send(struct work *w, __u64 bytes)
{
	barrier_var(bytes);
	if (w->piece.kind != RECORD_PIECE || bytes > PIECE_BYTES ||
	    !send(&w->piece, PIECE_HEAD + bytes))
		w->piece.kind = PIECE_FAILED;
}

/* Sends up to MAX_PART_BYTES of the target's memory as a part. */
__noinline int code_send(struct work *w, __u64 id, __u32 part, __u64 address, __u64 size)
{
	if (!w)
		return 0;
	piece_start(w, id, part);
	for (int i = 0; i < MAX_PART_BYTES / PIECE_BYTES; i++) {
		__u64 done = ONCE(w->piece.offset), bytes = size - done;

		barrier_var(bytes);
		if (bytes > PIECE_BYTES)
			bytes = PIECE_BYTES;
		w->piece.size = bytes;
		w->piece.address = 0;
		if (bpf_probe_read_user(w->piece.bytes, bytes, (void *)(address + done)))
			w->piece.address = address + done;
		piece_send(w, w->piece.address ? 0 : bytes);
		w->piece.offset += bytes;
		if (ONCE(w->piece.offset) >= size)
			break;
	}
	return 0;
}

/* Sends a C string of the target, up to PIECE_BYTES - 1 of it. */
__noinline int code_send_string(struct work *w, __u64 id, __u32 part, __u64 address)
{
	long size;

	if (!w || !address)
		return 0;
	piece_start(w, id, part);
	size = bpf_probe_read_user_str(w->piece.bytes, PIECE_BYTES, (void *)address);
	w->piece.size = size > 0 ? size - 1 : 0; /* with an address, 0 means "up to the NUL" */
	w->piece.address = size > 0 ? 0 : address;
	piece_send(w, ONCE(w->piece.size));
	return 0;
}

/* Sends the first `size` bytes of w->piece.bytes, which the caller has filled. */
static __always_inline void code_send_bytes(struct work *w, __u64 id, __u32 part, __u32 size)
{
	piece_start(w, id, part);
	w->piece.size = size;
	piece_send(w, size);
}

/* Sends a variable of the program, such as a line number or a small struct. */
#define code_send_value(w, id, part, value)                                  \
	do {                                                                 \
		__builtin_memcpy((w)->piece.bytes, &(value), sizeof(value)); \
		code_send_bytes((w), (id), (part), sizeof(value));           \
	} while (0)

/* If the ring was full the code stays unknown, and is sent again when it is next seen. */
__noinline int code_commit(struct work *w, __u64 id)
{
	struct code_record record = { .kind = RECORD_CODE, .slot = own_slot(), .id = id };
	__u64 mark = known_mark(id), *set = known_set(mark);
	bool whole;

	if (!w || !set)
		return 0;
	whole = w->piece.id != id || w->piece.kind == RECORD_PIECE;
	w->piece.id = 0;
	if (!whole || !send(&record, sizeof(record)))
		return 0;
	for (int way = KNOWN_WAYS - 1; way > 0; way--)
		set[way] = set[way - 1];
	set[0] = mark;
	return 1;
}
