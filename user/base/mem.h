/* Allocation that cannot fail, and a growing array. Sizes that come from a target or a file are
 * checked against a limit before they get here. */
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define MEMORY_CURE "free some memory, or raise vmscope's limit: ulimit -v, or its cgroup's"

/* Says so, and exits with 1. */
void out_of_memory(void) __attribute__((noreturn));

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* open_memstream(), and the fclose() that completes its bytes. */
FILE *xmemstream(char **bytes, size_t *size) __attribute__((returns_nonnull));
void xmemstream_close(FILE *stream);

/* A zeroed VEC is empty. Pushing may move the items. */
#define VEC(type)                        \
	struct {                         \
		__typeof__(type) *items; \
		size_t count, capacity;  \
	}

void *vec_reserve(void *items, size_t *capacity, size_t wanted, size_t size)
	__attribute__((returns_nonnull));

#define vec_push(vec, ...)                                                        \
	do {                                                                      \
		__typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                \
		(vec)->items = (__typeof__((vec)->items))vec_reserve(             \
			(void *)(vec)->items, &(vec)->capacity, (vec)->count + 1, \
			sizeof(pushed_));                                         \
		(vec)->items[(vec)->count++] = pushed_;                           \
	} while (0)

/* Declares `item`, a pointer to each element in turn. */
#define vec_each(item, vec)                                    \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_free(vec)                               \
	do {                                        \
		free((void *)(vec)->items);         \
		(vec)->items = NULL;                \
		(vec)->count = (vec)->capacity = 0; \
	} while (0)
