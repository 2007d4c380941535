/* Reads the name of a class or module, which each release before 3.3 keeps in another way. */
#pragma once

#include "bpf/vm/ruby/object.h"

#define MAX_CLASS_VARIABLES 1024

struct variable_search {
	__u64 table; /* of a hash table's entries, or of all shapes */
	__u64 id, shape;
	__u64 place; /* the address of the value, or with shapes its index plus one */
};

static long match_entry(__u32 index, struct variable_search *search)
{
	struct st_table_entry { /* st.c keeps it to itself */
		__u64 hash, key, record;
	} entry;
	__u64 address = search->table + index * sizeof(entry);

	if (!peek(&entry, address))
		return 1;
	if (entry.key != search->id || entry.hash == ~0ULL) /* deleted */
		return 0;
	search->place = address + __builtin_offsetof(struct st_table_entry, record);
	return 1;
}

static __always_inline __u64 variable_by_hash(__u64 klass, __u64 id)
{
	__u64 table = peek_word(peek_word(klass + vm.layout.class.ptr) + vm.layout.class.iv_tbl);
	__u64 bound = peek_word(table + vm.layout.class.entries_bound);
	struct variable_search search = { peek_word(table + vm.layout.class.entries), id };

	bpf_loop(bound < MAX_CLASS_VARIABLES ? bound : MAX_CLASS_VARIABLES, match_entry, &search,
		 0);
	return search.place ? peek_word(search.place) : 0;
}

/* A shape names the variable that it added to its parent. The root, 0, has none. */
static long match_shape(__u32 index, struct variable_search *search)
{
	__u64 shape = search->table + search->shape * vm.layout.shape.size;

	if (peek_word(shape + vm.layout.shape.edge_name) == search->id) {
		search->place = (__u32)peek_word(shape + vm.layout.shape.next_iv_index);
		return 1;
	}
	search->shape = (__u32)peek_word(shape + vm.layout.shape.parent_id);
	return !search->shape;
}

static __always_inline __u64 variable_by_shape(__u64 bias, __u64 klass, __u64 id)
{
	struct variable_search search = {
		.table = peek_word(peek_word(bias + vm.vm_pointer) + vm.layout.shape.list),
		.id = id,
		.shape = peek_word(klass) >> (vm.layout.shape.flag_shift & 63),
	};

	bpf_loop(MAX_CLASS_VARIABLES, match_shape, &search, 0);
	if (!search.place)
		return 0;
	return peek_word(peek_word(klass + vm.layout.class.iv_ptr) + (search.place - 1) * 8);
}

__noinline __u64 class_variable(__u64 bias, __u64 klass, __u64 id)
{
	return vm.layout.shape.size ? variable_by_shape(bias, klass, id)
				    : variable_by_hash(klass, id);
}

static __always_inline bool is_singleton(__u64 klass)
{
	__u64 singleton = vm.layout.type.singleton;

	return (peek_word(klass) & (singleton | vm.layout.type.mask)) ==
	       (singleton | vm.layout.type.class);
}

/* The class or module that a singleton class belongs to; 0 for that of any other object. */
static __always_inline __u64 attached_module(__u64 bias, __u64 klass)
{
	__u64 object = vm.layout.class.attached_object
			       ? peek_word(klass + vm.layout.class.attached_object)
			       : class_variable(bias, klass, vm.layout.id.attached);
	__u64 type = is_object(object) ? peek_word(object) & vm.layout.type.mask : 0;

	return type == vm.layout.type.class || type == vm.layout.type.module ? object : 0;
}

/* The string that names a class or module for good, or 0. A temporary name may hold an address. */
static __always_inline __u64 class_path(__u64 bias, __u64 klass)
{
	__u32 bit = vm.layout.class.permanent_bit;
	__u8 flags;

	if (!vm.layout.class.classpath)
		return class_variable(bias, klass, peek_word(bias + vm.class_path_id));
	if (!peek(&flags, klass + bit / 8) || !(flags >> bit % 8 & 1))
		return 0;
	return peek_word(klass + vm.layout.class.classpath);
}
