/* Finds code by what it refers to, as a stripped binary needs. Each search reads all of .text, at
 * about a millisecond a megabyte. */
#pragma once

#include "arch/insn.h"

/* Appends, in order, each instruction that names `address`: takes it, loads from it, stores to it,
 * or leads there. A short jump is not found. */
void references_to(struct binary *bin, uint64_t address, address_list *insns);

/* The same for an exported variable, which a library may reach through its GOT. */
void references_to_export(struct binary *bin, uint64_t address, address_list *insns);

/* Appends each call of a function, and each tail call: direct, through the PLT or through the GOT.
 */
void references_calls(struct binary *bin, uint64_t function, address_list *insns);

/* Appends each instruction that takes the address of a string constant, given whole. */
void references_to_string(struct binary *bin, const char *text, address_list *insns);

/* The function that does so; its size is 0 if none does, or several. It may be a .cold part. */
struct extent function_with_string(struct binary *bin, const char *text);
