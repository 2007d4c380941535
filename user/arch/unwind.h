/* Turns a binary's call-frame information into the rows by which BPF unwinds it. */
#pragma once

#include "arch/insn.h"
#include "bpf/unwind_abi.h"

typedef VEC(struct unwind_row) unwind_row_list;

/* Appends them by address. libdw gives the rule of one address at a time, by running its function's
 * program from the start, which for all of a large binary takes seconds. */
void unwind_rows_of(struct binary *bin, unwind_row_list *rows);

/* The row for one rule of arch/frames.h; its kind is UNWIND_NONE if there is none. */
struct unwind_row unwind_row_at(struct binary *bin, uint64_t address);
