/* The shared libraries that a program will load at start, found without running any of it. */
#pragma once

#include "base/mem.h"

typedef VEC(char *) library_list;

/* Appends their paths, each to be freed. A static program has none. */
void libraries_of(const char *program, library_list *libraries);
