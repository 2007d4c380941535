/* The shared libraries that a program will load at start, found without running any of it. */
#pragma once

#include "base/mem.h"
#include "elf/binary.h"

typedef VEC(char *) library_list;

/* Appends their paths, each to be freed. A static program has none. */
void libraries_of(struct binary *bin, const char *program, library_list *libraries);

/* A file that opens a library once it runs, so that the library counts as loaded at start. */
struct companion {
	const char *library; /* its file's name */
	const char *opens;   /* a path from its folder */
	/* Instead of those: the path of what a program may open, to be freed; or NULL. */
	char *(*of_program)(struct binary *program);
};

#define COMPANION(id, ...)                                              \
	static const struct companion id##_companion = { __VA_ARGS__ }; \
	static const struct companion *const id##_companion_entry       \
		__attribute__((used, section("companions"))) = &id##_companion
