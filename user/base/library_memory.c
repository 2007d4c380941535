/* Makes the libraries' allocations as sure as our own. When one fails, some libraries go on with a
 * null in place of a value, some crash, and some report another cause. */
#include "base/mem.h"

#ifndef __has_feature
#define __has_feature(name) 0
#endif

/* A sanitizer brings an allocator of its own. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && \
	!__has_feature(address_sanitizer)

/* A request this large may follow from a size in a target's file, which must not end the tracer. */
#define LEAST_REFUSABLE (64 << 20)

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static void *granted(void *memory, size_t size)
{
	if (!memory && size && size < LEAST_REFUSABLE)
		out_of_memory();
	return memory;
}

/* Weak, since a static C library defines these names beside the three above. */
__attribute__((weak)) void *malloc(size_t size)
{
	return granted(__libc_malloc(size), size);
}

__attribute__((weak)) void *calloc(size_t count, size_t size)
{
	size_t total;

	return granted(__libc_calloc(count, size),
		       __builtin_mul_overflow(count, size, &total) ? LEAST_REFUSABLE : total);
}

__attribute__((weak)) void *realloc(void *old, size_t size)
{
	return granted(__libc_realloc(old, size), size);
}

#endif
