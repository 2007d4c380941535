/* Reads Ruby's objects: strings, arrays, symbols, classes and method entries. */
#pragma once

#include "bpf/vm/ruby/abi.h"
#include "bpf/core/core.h"

VM_CONFIG(struct ruby_config);

#define TYPE_MASK 0x1f
#define TYPE_CLASS 0x02
#define TYPE_MODULE 0x03
#define TYPE_STRING 0x05
#define TYPE_ARRAY 0x07
#define STRING_ON_HEAP 0x2000
#define ARRAY_EMBEDDED 0x2000
#define INTERNAL_MASK 0xf01f /* the type, and the kind of an internal object */
#define INTERNAL_SPECIAL_VARIABLES 0x201a
#define INTERNAL_METHOD_ENTRY 0x601a

#define IDS_PER_ARRAY 512
#define HASHED_WORDS 16
#define MAX_TEXT_BYTES 4096
#define MAX_CLASS_VARIABLES 64

/* A string of the target. `object` is 0 if there is none. */
struct text {
	__u64 object, bytes, hash;
	__u32 size, encoding;
};

struct method_entry {
	__u64 flags, defined_class, definition, called_id, owner;
};

static __always_inline bool is_object(__u64 value)
{
	return value > 0xfff && !(value & 7);
}

static __always_inline __u64 array_item(__u64 array, __u64 index)
{
	__u64 flags = peek_word(array);

	if ((flags & TYPE_MASK) != TYPE_ARRAY)
		return 0;
	return peek_word((flags & ARRAY_EMBEDDED ? array + 16 : peek_word(array + 32)) + index * 8);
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

/* Neighbouring frames often share a string, so reading the one that `text` holds is free. */
__noinline int read_text(struct text *text, __u64 string)
{
	struct {
		__u64 flags, klass, size, bytes;
	} head;

	if (!text)
		return false;
	if (string && text->object == string)
		return true;
	*text = (struct text){ 0 };
	if (!peek(&head, string) || (head.flags & TYPE_MASK) != TYPE_STRING)
		return false;
	if (head.flags & STRING_ON_HEAP) {
		text->bytes = head.bytes;
	} else if (vm.layout.length_in_flags) {
		text->bytes = string + 16;
		head.size = head.flags >> 14 & 0x1f;
	} else {
		text->bytes = string + 24;
	}
	text->size = head.size < MAX_TEXT_BYTES ? head.size : MAX_TEXT_BYTES;
	text->encoding = head.flags >> 22 & 0x7f;
	/* A literal in a page that was never touched cannot be read here, and never moves. */
	if (!hash_text(text))
		text->hash = mix(text->size, text->bytes);
	text->object = string;
	return true;
}

/* The string that names an ID. */
__noinline __u64 id_name(__u64 bias, __u64 id)
{
	__u64 serial = id > vm.layout.last_operator_id ? id >> 4 : id;
	__u64 names = array_item(peek_word(bias + vm.id_names), serial / IDS_PER_ARRAY);

	return array_item(names, serial % IDS_PER_ARRAY * 2);
}

struct variable_search {
	__u64 entries, id, value;
};

static long match_variable(__u32 index, struct variable_search *search)
{
	struct {
		__u64 hash, key, value;
	} entry;

	if (!peek(&entry, search->entries + index * sizeof(entry)))
		return 1;
	if (entry.key != search->id || entry.hash == ~0ULL) /* deleted */
		return 0;
	search->value = entry.value;
	return 1;
}

/* An instance variable of a class, in the versions that keep them in an st_table. */
__noinline __u64 class_variable(__u64 klass, __u64 id)
{
	struct variable_search search = { .id = id };
	struct {
		__u64 bound, entries;
	} table;

	if (!peek(&table, peek_word(peek_word(klass + 24) + 8) + 40))
		return 0;
	search.entries = table.entries;
	bpf_loop(table.bound < MAX_CLASS_VARIABLES ? table.bound : MAX_CLASS_VARIABLES,
		 match_variable, &search, 0);
	return search.value;
}

/* The class or module that a singleton class belongs to; 0 for that of any other object. */
static __always_inline __u64 attached_module(__u64 klass)
{
	__u64 object = vm.layout.class_attached ? peek_word(klass + vm.layout.class_attached)
						: class_variable(klass, vm.layout.attached_id);
	__u64 type = is_object(object) ? peek_word(object) & TYPE_MASK : 0;

	return type == TYPE_CLASS || type == TYPE_MODULE ? object : 0;
}

static __always_inline bool is_singleton(__u64 klass)
{
	__u64 wanted = vm.layout.singleton_flag | TYPE_CLASS;

	return (peek_word(klass) & (vm.layout.singleton_flag | TYPE_MASK)) == wanted;
}

/* The string that names a class or module, or 0. */
static __always_inline __u64 class_path(__u64 bias, __u64 klass)
{
	if (vm.layout.class_path)
		return peek_word(klass + vm.layout.class_path);
	return class_variable(klass, peek_word(bias + vm.class_path_id));
}

/* `slot` is from a frame's environment. Once a method has set `$~` or `$_`, it holds those, and
 * they hold the method entry. */
static __always_inline bool read_method_entry(struct method_entry *entry, __u64 slot)
{
	if (!is_object(slot) || !peek(entry, slot))
		return false;
	if ((entry->flags & INTERNAL_MASK) == INTERNAL_SPECIAL_VARIABLES) {
		slot = entry->defined_class;
		if (!is_object(slot) || !peek(entry, slot))
			return false;
	}
	return (entry->flags & INTERNAL_MASK) == INTERNAL_METHOD_ENTRY;
}
