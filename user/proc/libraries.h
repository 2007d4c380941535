/* The shared libraries that a program will load at start, found without running any of it. */
#pragma once

#include "base/mem.h"
#include "elf/binary.h"

typedef VEC(char *) library_list;

/* Appends their paths, each to be freed. A static program has none. */
void libraries_of(const struct binary *bin, const char *program, library_list *libraries);

/* A library that always opens another once it runs, so that the other counts as loaded at start. */
struct companion {
	const char *library; /* its file's name */
	const char *opens;   /* a path from its folder */
};

#define COMPANION(id, ...)                                              \
	static const struct companion id##_companion = { __VA_ARGS__ }; \
	static const struct companion *const id##_companion_entry       \
		__attribute__((used, section("companions"))) = &id##_companion
