/* Gives HotSpot's methods ids, and sends their names. Nothing here is in the Java heap, but classes
 * can be unloaded, so names go out at first sight. */
#pragma once

#include "bpf/core/code.h"
#include "bpf/vm/hotspot/abi.h"

VM_CONFIG(struct hotspot_config);

#define UNREAD_SYMBOL_BYTES 512

/* 0 if it cannot be read. */
#define peek_as(type, address)                  \
	({                                      \
		type value_;                    \
		(void)peek(&value_, (address)); \
		value_;                         \
	})

/* The symbol whose place in the constant pool is stored at `index`. */
static __always_inline __u64 pool_symbol(__u64 pool, __u64 index)
{
	__u16 place = peek_as(__u16, index);

	return place ? peek_word(pool + vm.layout.pool_size + place * 8ULL) : 0;
}

/* A symbol in the class archive may be on a page that nothing has touched: the loader reads it. */
__noinline int send_symbol(struct work *w, __u64 id, __u32 part, __u64 symbol)
{
	__u16 length;

	if (!symbol)
		return 0;
	if (!peek(&length, symbol + vm.layout.symbol_length))
		length = UNREAD_SYMBOL_BYTES;
	return code_send(w, id, part, symbol + vm.layout.symbol_length,
			 vm.layout.symbol_body - vm.layout.symbol_length + length);
}

static __always_inline void send_method(struct work *w, __u64 id, __u64 constant, __u64 name,
					__u64 class)
{
	__u64 pool = peek_word(constant + vm.layout.constant_pool);
	__u64 file = vm.layout.pool_file
			     ? pool + vm.layout.pool_file
			     : peek_word(pool + vm.layout.pool_holder) + vm.layout.class_file;
	__u64 lines =
		vm.layout.constant_size + peek_as(__u16, constant + vm.layout.constant_code_bytes);
	__u64 end = peek_as(__u32, constant + vm.layout.constant_words) * 8ULL;

	send_symbol(w, id, HOTSPOT_PART_NAME, name);
	send_symbol(w, id, HOTSPOT_PART_CLASS, class);
	send_symbol(w, id, HOTSPOT_PART_FILE, pool_symbol(pool, file));
	send_symbol(w, id, HOTSPOT_PART_SIGNATURE,
		    pool_symbol(pool, constant + vm.layout.constant_signature));
	if (peek_as(__u16, constant + vm.layout.constant_flags) & vm.layout.has_lines &&
	    end > lines)
		code_send(w, id, HOTSPOT_PART_LINES, constant + lines, end - lines);
	code_commit(w, id);
}

/* A symbol's hash is random, which tells a reused address apart. */
static __always_inline __u64 mix_symbol(__u64 hash, __u64 symbol)
{
	return mix(hash, symbol ^ (__u64)peek_as(__u16, symbol + vm.layout.symbol_hash) << 48);
}

/* The id of the method that has this ConstMethod, or 0 if that is none. */
__noinline __u64 method_id(struct work *w, __u64 constant)
{
	__u64 pool = peek_word(constant + vm.layout.constant_pool);
	__u64 name = pool_symbol(pool, constant + vm.layout.constant_name);
	__u64 class = peek_word(peek_word(pool + vm.layout.pool_holder) + vm.layout.class_name);
	__u64 id = code_id(mix_symbol(mix_symbol(constant, name), class));

	if (!w || !pool || !name || !class)
		return 0;
	if (!code_is_known(id))
		send_method(w, id, constant, name, class);
	return id;
}
