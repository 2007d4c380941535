/* Reads V8's strings, inside the probe, since the collector moves them: sends names, and counts
 * the lines of a source. */
#pragma once

#include "bpf/vm/v8/abi.h"
#include "bpf/core/code.h"

VM_CONFIG(struct v8_config);

/* Bits of a string's instance type. */
#define FIRST_NONSTRING_TYPE 128
#define SHAPE_MASK 7
#define ONE_BYTE 8
#define UNCACHED 16 /* only a virtual call finds the characters */

enum shape {
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
};

#define MAX_PENDING 32
#define MAX_SEGMENTS 128
#define BLOCK_BYTES (PIECE_BYTES - 16)

/* The lines that end before some place, and the byte at which the next one starts. */
struct lines {
	__u32 count, start;
};

/* The start of w->local. */
struct text {
	__u64 chars;
	__u32 length, wide;
	__u32 failed;
	/* While a name is sent: the halves still to visit, and the bytes so far. */
	__u32 waiting, used;
	__u64 pending[MAX_PENDING];
	/* While lines are counted. */
	__u64 script;
	struct lines lines;
	__u32 block_start, block_bytes;
};

/* The lines that end before each block of a source, so that a large one is read only once. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u64);
	__type(value, struct lines);
} block_lines SEC(".maps");

static __always_inline struct text *text_of(struct work *w)
{
	return (struct text *)w->local;
}

/* A word of a heap object, whose pointer is tagged with a 1. */
static __always_inline __u64 field(__u64 object, __u64 offset)
{
	return peek_word(object - 1 + offset);
}

static __always_inline __s32 small_integer(__u64 word)
{
	return word >> 32;
}

#define NO_TYPE 0xffff

__noinline __u32 type_of(__u64 object)
{
	__u16 type;

	return object & 1 && peek(&type, field(object, 0) - 1 + vm.layout.map_type) ? type
										    : NO_TYPE;
}

static __always_inline __u64 element(__u64 array, __u64 index)
{
	return field(array, vm.layout.array_data + index * 8);
}

static __always_inline __u32 string_length(__u64 string)
{
	return field(string, vm.layout.string_length - 4) >> 32;
}

static __always_inline bool is_split(__u64 string, __u32 type)
{
	return (type & SHAPE_MASK) == CONS && string_length(field(string, vm.layout.string_second));
}

/* Finds the characters of a string that has them in one place. */
__noinline int text_find(struct work *w, __u64 string)
{
	struct text *text = text_of(w);

	if (!w)
		return false;
	text->length = string_length(string);
	text->chars = 0; /* until the end, the characters to skip */
	for (int step = 0; step < 4; step++) {
		__u32 type = type_of(string), shape = type & SHAPE_MASK;

		if (type >= FIRST_NONSTRING_TYPE || is_split(string, type))
			break;
		if (shape == SEQUENTIAL || shape == EXTERNAL) {
			text->wide = !(type & ONE_BYTE);
			text->chars <<= text->wide;
			text->chars += shape == EXTERNAL ? field(string, vm.layout.external_chars)
							 : string - 1 + vm.layout.string_chars;
			return shape == SEQUENTIAL || !(type & UNCACHED);
		}
		if (shape == SLICED)
			text->chars += small_integer(field(string, vm.layout.slice_offset));
		string = field(string, vm.layout.string_inner);
	}
	return false;
}

/* What does not fit in one piece is left out. */
static __always_inline bool add_segment(struct work *w, struct text *text)
{
	__u64 at = text->used + sizeof(struct v8_segment), bytes = text->length << text->wide;

	if (at > PIECE_BYTES)
		return true;
	if (bytes > PIECE_BYTES - at)
		bytes = (PIECE_BYTES - at) & ~1;
	barrier_var(bytes);
	barrier_var(at);
	if (bytes > PIECE_BYTES || at > PIECE_BYTES ||
	    bpf_probe_read_user(w->piece.bytes + at, bytes, (void *)text->chars))
		return false;
	((struct v8_segment *)(w->piece.bytes + at))[-1] = (struct v8_segment){ bytes, text->wide };
	text->used = at + bytes;
	return true;
}

static long visit_half(__u32 step, struct work **context)
{
	struct work *w = *context;
	struct text *text = text_of(w);
	__u64 top = ONCE(text->waiting) - 1, string;

	barrier_var(top);
	if (top >= MAX_PENDING - 1)
		return 1;
	string = text->pending[top];
	if (type_of(string) < FIRST_NONSTRING_TYPE && is_split(string, type_of(string))) {
		text->pending[top] = field(string, vm.layout.string_second);
		text->pending[top + 1] = field(string, vm.layout.string_inner);
		text->waiting++;
		return 0;
	}
	if (!text_find(w, string) || !add_segment(w, text))
		return 1;
	text->waiting--;
	return 0;
}

/* Sends nothing for what is no string, or cannot be read. */
__noinline int text_send(struct work *w, __u64 id, __u32 part, __u64 string)
{
	struct text *text = text_of(w);
	struct work *context = w;

	if (!w)
		return 0;
	text->pending[0] = string;
	text->waiting = 1;
	text->used = 0;
	bpf_loop(MAX_SEGMENTS, visit_half, &context, 0);
	if (!ONCE(text->waiting))
		code_send_bytes(w, id, part, ONCE(text->used));
	return 0;
}

/* A word is 8 or 4 characters. The result has a 1 in each that equals `wanted`. */
static __always_inline __u64 matches(__u64 word, __u64 wanted, __u64 ones, __u32 bits)
{
	__u64 low = ~(ones << (bits - 1)), differs = word ^ wanted * ones;

	return ~(((differs & low) + low) | differs | low) >> (bits - 1);
}

/* The number of the last byte of a word that is not 0. With no branch, for the verifier's sake. */
static __always_inline __u32 last_byte(__u64 ends)
{
	ends |= ends >> 8;
	ends |= ends >> 16;
	ends |= ends >> 32;
	return (ends * 0x0101010101010101 >> 56) - 1;
}

/* A line ends at LF, at a CR with no LF after it, and at U+2028 and U+2029. */
static long count_word(__u32 index, struct work **context)
{
	struct work *w = *context;
	struct text *text = text_of(w);
	__u64 at = index * 8ULL, word, next, ends, left = text->block_bytes - at;
	__u64 ones = text->wide ? 0x0001000100010001 : 0x0101010101010101;
	__u32 bits = text->wide ? 16 : 8;

	barrier_var(at);
	if (at >= BLOCK_BYTES)
		return 1;
	word = *(__u64 *)(w->piece.bytes + at);
	next = word >> bits | *(__u64 *)(w->piece.bytes + at + 8) << (64 - bits);
	ends = matches(word, '\n', ones, bits) |
	       (matches(word, '\r', ones, bits) & ~matches(next, '\n', ones, bits));
	if (text->wide)
		ends |= matches(word | ones, 0x2029, ones, bits);
	if (left < 8)
		ends &= (1ULL << left * 8) - 1;
	if (!ends)
		return 0;
	text->lines.count += ends * ones >> (64 - bits);
	text->lines.start = text->block_start + at + last_byte(ends) + bits / 8;
	return 0;
}

/* Adds the lines that end in the first `bytes` of a block. */
__noinline int count_block(struct work *w, __u64 block, __u64 bytes)
{
	struct text *text = text_of(w);
	struct work *context = w;
	__u64 size;

	if (!w)
		return false;
	size = bytes + (1 << text->wide); /* with the character after a last CR */
	barrier_var(size);
	if (size > PIECE_BYTES ||
	    bpf_probe_read_user(w->piece.bytes, size, (void *)(text->chars + block * BLOCK_BYTES)))
		return false;
	text->block_start = block * BLOCK_BYTES;
	text->block_bytes = bytes;
	bpf_loop((bytes + 7) / 8, count_word, &context, 0);
	return true;
}

static __always_inline bool recall_block(struct text *text, __u64 block)
{
	__u64 key = own_key(mix(text->script, block));
	struct lines *lines = bpf_map_lookup_elem(&block_lines, &key);

	if (lines)
		text->lines = *lines;
	return lines;
}

static long pass_block(__u32 block, struct work **context)
{
	struct work *w = *context;
	struct text *text = text_of(w);
	__u64 key = own_key(mix(text->script, block + 1));
	struct lines so_far;

	if (recall_block(text, block + 1))
		return 0;
	if (!count_block(w, block, BLOCK_BYTES)) {
		text->failed = true;
		return 1;
	}
	so_far = text->lines;
	bpf_map_update_elem(&block_lines, &key, &so_far, BPF_ANY);
	return 0;
}

/* The number of lines that end before a position in the text just found, or -1. */
__noinline int text_count_lines(struct work *w, __u64 script, __u32 position)
{
	struct text *text = text_of(w);
	struct work *context = w;
	__u64 bytes, block;

	if (!w || position > text->length)
		return -1;
	if (position && position == text->length)
		position--;
	bytes = (__u64)position << text->wide;
	block = bytes / BLOCK_BYTES;
	text->script = script;
	text->lines = (struct lines){ 0 };
	text->failed = false;
	if (block && !recall_block(text, block))
		bpf_loop(block, pass_block, &context, 0);
	if (ONCE(text->failed) || !count_block(w, block, bytes % BLOCK_BYTES))
		return -1;
	return ONCE(text->lines.count);
}
