/* Identifies the code object that the cursor has read, and sends its names when it is new. */
#pragma once

#include "bpf/core/code.h"
#include "bpf/vm/cpython/frame.h"

#define HASHED_LINE_BYTES 256

_Static_assert(CPYTHON_HEAD_BYTES <= sizeof(((struct cursor *)0)->chunk), "a head must fit");

/* Linux 7 first merges the two cases. Without a bound it then fails, and starts over five times. */
static __always_inline __u64 head_size(bool text)
{
	__u64 size = text ? vm.at.object.ascii_data : vm.at.object.bytes_data;

	barrier_var(size);
	return size < CPYTHON_HEAD_BYTES ? size : CPYTHON_HEAD_BYTES;
}

/* Sets the cursor's data and size to the contents of a str or a bytes object. */
static __always_inline void locate(struct cursor *c, __u64 object, bool text, __u64 limit)
{
	__u64 length;

	c->data = object + head_size(text);
	/* The names in frozen modules can lie in pages of the binary that were never touched. They
	 * are ASCII, and the loader can read them. */
	if (bpf_probe_read_user(c->chunk, head_size(text), (void *)object)) {
		c->size = limit < PIECE_BYTES ? limit : PIECE_BYTES;
		return;
	}
	length = FIELD(__u64, c->chunk, vm.at.object.length);
	c->size = length *
		  (text ? CPYTHON_STATE(c->chunk, vm.at.object.kind_bit, CPYTHON_KIND_MASK) : 1);
	c->hash = mix(c->hash + c->size, length);
	if (c->size > limit)
		c->size = limit;
	if (text && !CPYTHON_STATE(c->chunk, vm.at.object.compact_bit, 1))
		c->data = peek_word(object + vm.at.object.compact_data);
	else if (text && !CPYTHON_STATE(c->chunk, vm.at.object.ascii_bit, 1))
		c->data = object + vm.at.object.compact_data;
}

static long hash_chunk(__u32 index, struct work **context)
{
	struct cursor *c = cursor_of(*context);
	__u64 size = ONCE(c->size), hash = c->hash;

	barrier_var(size);
	if (size > sizeof(c->chunk))
		size = sizeof(c->chunk);
	__builtin_memset(c->chunk, 0, sizeof(c->chunk));
	if (bpf_probe_read_user(c->chunk, size, (void *)c->data)) {
		c->hash = mix(hash, c->data);
		return 1;
	}
	for (int i = 0; i < CHUNK_WORDS && i * sizeof(__u64) < size; i++)
		hash = mix(hash, c->chunk[i]);
	c->hash = hash;
	c->data += size;
	c->size -= size;
	return !c->size;
}

__noinline int hash_object(struct work *w, __u64 object, bool text)
{
	if (!w)
		return 0;
	locate(cursor_of(w), object, text, text ? CPYTHON_MAX_TEXT_BYTES : HASHED_LINE_BYTES);
	bpf_loop(CPYTHON_MAX_TEXT_BYTES / (CHUNK_WORDS * 8), hash_chunk, &w, 0);
	return 0;
}

__noinline int send_object(struct work *w, __u64 object, __u32 part)
{
	bool text = part != CPYTHON_PART_LINES;
	struct cursor *c;

	if (!w)
		return 0;
	c = cursor_of(w);
	locate(c, object, text, text ? CPYTHON_MAX_TEXT_BYTES : MAX_PART_BYTES);
	code_send(w, c->id, part, object, head_size(text));
	code_send(w, c->id, part + 1, c->data, c->size);
	return 0;
}

/* Saves hashing the names again, where code objects have a serial number. `check` is the key
 * XOR the id, so that an entry torn by two threads matches nothing. */
struct remembered_id {
	__u64 check, id;
};

#define REMEMBERED_IDS 8192

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, REMEMBERED_IDS);
	__type(key, __u32);
	__type(value, struct remembered_id);
} remembered_ids SEC(".maps");

/* The id rests on contents alone: CPython reuses the addresses of freed code at once, and the same
 * source compiled again should be the same function. */
static __always_inline __u64 content_id(struct work *w)
{
	struct cursor *c = cursor_of(w);
	__u32 version = vm.at.code.version ? FIELD(__u32, c->code, vm.at.code.version) : 0;
	__u64 key =
		own_key(mix(mix(version, c->code_address), FIELD(__u64, c->code, vm.at.code.name)));
	__u32 index = key % REMEMBERED_IDS;
	struct remembered_id *entry = version ? bpf_map_lookup_elem(&remembered_ids, &index) : NULL;
	__u64 id = entry ? ONCE(entry->id) : 0;

	if (entry && (entry->check ^ id) == key)
		return id;
	c->hash = FIELD(__u32, c->code, vm.at.code.firstlineno);
	hash_object(w, FIELD(__u64, c->code, vm.at.code.name), true);
	hash_object(w, FIELD(__u64, c->code, vm.at.code.filename), true);
	hash_object(w, FIELD(__u64, c->code, vm.at.code.linetable), false);
	id = code_id(c->hash);
	if (entry)
		*entry = (struct remembered_id){ key ^ id, id };
	return id;
}

/* Sets the cursor's id for the frame that was just read, and sends its names if they are new. */
__noinline int cursor_identify(struct work *w)
{
	struct cursor *c;

	if (!w || cursor_of(w)->id)
		return 0;
	c = cursor_of(w);
	c->id = content_id(w);
	if (code_is_known(c->id))
		return 0;
	send_object(w, FIELD(__u64, c->code, vm.at.code.name), CPYTHON_PART_NAME);
	send_object(w, FIELD(__u64, c->code, vm.at.code.filename), CPYTHON_PART_FILE);
	send_object(w, FIELD(__u64, c->code, vm.at.code.linetable), CPYTHON_PART_LINES);
	code_send_value(w, c->id, CPYTHON_PART_FIRST_LINE,
			FIELD(__u32, c->code, vm.at.code.firstlineno));
	code_commit(w, c->id);
	return 0;
}
