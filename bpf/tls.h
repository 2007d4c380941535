/* Reads a thread's own variables and pthread keys, as glibc and musl lay them out. */
#pragma once

#include "bpf/core/core.h"
#include "bpf/tls_abi.h"

#define GLIBC_KEYS 1024
#define GLIBC_KEYS_PER_BLOCK 32
#define MUSL_KEYS 128

/* Entries of glibc's tables are two words, and those of musl's one. */
#define TLS_WORD 8
#define TLS_PAIR 16

/* A thread's table grows, and gets a library's block, only when that thread first uses it. */
static __always_inline __u64 tls_in_module(const volatile struct tls_place *place, __u64 thread,
					   __u64 module, __u64 offset)
{
	__u64 table = peek_word(thread + place->blocks), block;

	if (!module || module > peek_word(place->is_musl ? table : table - TLS_PAIR))
		return 0;
	block = peek_word(table + module * (place->is_musl ? TLS_WORD : TLS_PAIR));
	return block && block != (__u64)-1 ? block + offset : 0;
}

/* The address of a variable, or 0 if the thread has none yet. A key has no address. */
static __always_inline __u64 tls_address(const volatile struct tls_place *place,
					 const struct thread_ref *thread)
{
	__u64 slot = thread->bias + place->address, word;

	if (!thread->tls || place->kind == TLS_NONE || place->kind == TLS_KEY)
		return 0;
	if (place->kind == TLS_STATIC)
		return thread->tls + place->offset;
	word = peek_word(place->kind == TLS_DESCRIPTOR ? slot + TLS_WORD : slot);
	if (!word)
		return 0;
	if (place->kind == TLS_MODULE)
		return tls_in_module(place, thread->tls, word, place->offset);
	/* A descriptor holds a distance, or else points to a module's number and an offset. */
	if (place->kind == TLS_DISTANCE || IS_TLS_DISTANCE(word))
		return thread->tls + word + place->offset;
	return tls_in_module(place, thread->tls, peek_word(word),
			     peek_word(word + TLS_WORD) + place->offset);
}

static __always_inline __u64 tls_key_value(const volatile struct tls_place *place,
					   const struct thread_ref *thread)
{
	__u64 keys = thread->tls + place->keys, values;
	__u32 key;

	if (!peek(&key, thread->bias + place->address) ||
	    key >= (place->is_musl ? MUSL_KEYS : GLIBC_KEYS))
		return 0;
	values = peek_word(place->is_musl ? keys
					  : keys + (__u64)(key / GLIBC_KEYS_PER_BLOCK) * TLS_WORD);
	if (!values)
		return 0;
	if (place->is_musl)
		return peek_word(values + (__u64)key * TLS_WORD);
	return peek_word(values + (__u64)(key % GLIBC_KEYS_PER_BLOCK) * TLS_PAIR + TLS_WORD);
}

/* The pointer that a variable or a key holds for the thread, or 0. A key that has not been created
 * looks like key 0, so the caller must know that it has. */
static __always_inline __u64 tls_read(const volatile struct tls_place *place,
				      const struct thread_ref *thread)
{
	__u64 address;

	if (place->kind == TLS_KEY)
		return tls_key_value(place, thread);
	address = tls_address(place, thread);
	return address ? peek_word(address) : 0;
}
