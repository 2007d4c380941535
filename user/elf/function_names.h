/* The names of a binary's functions, by address. They stay in the file until they are asked for:
 * those of a large C++ program take tens of megabytes. */
#pragma once

#include "elf/binary.h"

struct function_names;

/* From both of its symbol tables, and that of its debug file. `bin` must outlive them. */
struct function_names *function_names_open(struct binary *bin);
void function_names_close(struct function_names *names);

/* The function around a link-time address. Its name lives until the next call. */
bool function_names_find(struct function_names *names, uint64_t address, struct symbol *found);
