/* Reads Ruby's objects: strings, arrays, symbols and method entries. */
#pragma once

#include "bpf/vm/ruby/abi.h"
#include "bpf/core/core.h"

VM_CONFIG(struct ruby_config);

#define HASHED_WORDS 16
#define MAX_TEXT_BYTES 4096

/* A field of a struct that has been copied into an array of words. The verifier knows the layout,
 * so the check costs nothing. */
#define FIELD(type, words, offset)                                                          \
	({                                                                                  \
		__u64 at_ = (offset);                                                       \
		barrier_var(at_);                                                           \
		at_ <= sizeof(words) - sizeof(type) ? *(type *)((char *)(words) + at_) : 0; \
	})
#define WORD_AT(words, offset) FIELD(__u64, words, offset)

/* A string of the target. `object` is 0 if there is none. */
struct text {
	__u64 object, bytes, hash;
	__u32 size, encoding;
};

struct method_entry {
	__u64 def, owner;
};

static __always_inline bool is_object(__u64 value)
{
	return value > 0xfff && !(value & 7);
}

/* The thread's registers by number, as user/arch counts them. */
static __always_inline __u64 register_value(const struct thread_ref *thread, __u64 number)
{
	barrier_var(number);
	if (number >= sizeof(thread->regs) / sizeof(__u64))
		return 0;
	barrier_var(number);
	return ((const __u64 *)&thread->regs)[number];
}

__noinline __u64 array_item(__u64 array, __u64 index)
{
	__u64 flags = peek_word(array);

	if ((flags & vm.layout.type.mask) != vm.layout.type.array)
		return 0;
	if (flags & vm.layout.array.embed_flag)
		return peek_word(array + vm.layout.array.ary + index * 8);
	return peek_word(peek_word(array + vm.layout.array.ptr) + index * 8);
}

/* Of a long text, the end is hashed: that is where two paths differ. */
static __always_inline bool hash_text(struct text *text)
{
	__u64 words[HASHED_WORDS] = { 0 }, size = text->size, hash = size;

	barrier_var(size);
	if (size > sizeof(words))
		size = sizeof(words);
	if (bpf_probe_read_user(words, size, (void *)(text->bytes + text->size - size)))
		return false;
	for (__u32 i = 0; i < HASHED_WORDS && i * 8 < size; i++)
		hash = mix(hash, words[i]);
	text->hash = hash;
	return true;
}

static __always_inline __u64 flag_bits(__u64 flags, __u32 mask, __u32 shift)
{
	return (flags & mask) >> (shift & 63);
}

static __always_inline bool locate_text(struct text *text, __u64 string)
{
	__u64 head[RUBY_OBJECT_BYTES / 8], size;

	if (!peek(&head, string) || (head[0] & vm.layout.type.mask) != vm.layout.type.string)
		return false;
	size = WORD_AT(head, vm.layout.string.len);
	if (head[0] & vm.layout.string.noembed) {
		text->bytes = WORD_AT(head, vm.layout.string.ptr);
	} else {
		text->bytes = string + vm.layout.string.ary;
		if (vm.layout.string.embed_len_mask)
			size = flag_bits(head[0], vm.layout.string.embed_len_mask,
					 vm.layout.string.embed_len_shift);
	}
	text->size = size < MAX_TEXT_BYTES ? size : MAX_TEXT_BYTES;
	text->encoding =
		flag_bits(head[0], vm.layout.string.encoding_mask, vm.layout.string.encoding_shift);
	return true;
}

/* Neighbouring frames often share a string, so reading the one that `text` holds is free. */
__noinline int read_text(struct text *text, __u64 string)
{
	if (!text)
		return false;
	if (string && text->object == string)
		return true;
	*text = (struct text){ 0 };
	if (!is_object(string) || !locate_text(text, string))
		return false;
	/* A literal in a page that was never touched cannot be read here, and never moves. */
	if (!hash_text(text))
		text->hash = mix(text->size, text->bytes);
	text->object = string;
	return true;
}

/* The string that names an ID. */
static __always_inline __u64 id_name(__u64 bias, __u64 id)
{
	__u64 serial = RUBY_ID_SERIAL(vm.layout, id);
	__u64 names = array_item(peek_word(bias + vm.id_names), serial / RUBY_IDS_PER_ARRAY);

	return array_item(names, serial % RUBY_IDS_PER_ARRAY * RUBY_ID_ENTRY_WORDS);
}

__noinline __u64 method_name(__u64 bias, __u64 def)
{
	return id_name(bias, peek_word(def + vm.layout.method.original_id));
}

/* `slot` is from a frame's environment. Once a method has set `$~` or `$_`, it holds those, and
 * they hold the method entry. */
__noinline int read_method_entry(struct method_entry *entry, __u64 slot)
{
	__u64 words[RUBY_OBJECT_BYTES / 8];

	if (!entry || !is_object(slot) || !peek(&words, slot))
		return false;
	if ((words[0] & vm.layout.type.imemo_mask) == vm.layout.type.svar) {
		slot = WORD_AT(words, vm.layout.method.cref_or_me);
		if (!is_object(slot) || !peek(&words, slot))
			return false;
	}
	entry->def = WORD_AT(words, vm.layout.method.def);
	entry->owner = WORD_AT(words, vm.layout.method.owner);
	return (words[0] & vm.layout.type.imemo_mask) == vm.layout.type.ment;
}
