/* The parts of the adapter for CRuby: what a build looks like, its names, and its JITs' exits. */
#pragma once

#include "bpf/vm/ruby/abi.h"
#include "vm/adapter.h"

/* Refuses a version whose layout is not known. */
int ruby_check_version(const struct plan *plan, struct error *err);

/* Makes the plan one for bpf/vm/ruby/programs.bpf.c: the config, the opcodes' names, and the
 * functions that name code. */
int ruby_prepare(struct plan *plan, struct error *err);

/* Puts the config's handlers in the order that BPF searches. */
void ruby_sort_handlers(struct ruby_config *config);

/* Adds to the config where a thread keeps its execution context. */
int ruby_find_context(struct plan *plan, struct error *err);

/* Adds the opcodes' names alone to the plan. */
int ruby_name_ops(struct plan *plan, struct error *err);

const struct frame *ruby_describe(struct plan *plan, const struct raw_code *code,
				  const struct process *proc, struct symbols *symbols);
uint32_t ruby_line(struct plan *plan, const struct raw_code *code, uint32_t offset);

/* Whether YJIT or ZJIT is on in a running VM. */
bool ruby_jit_is_on(const struct vm *vm, const struct process *proc);

int ruby_plan_exits(struct plan *plan, const struct request *request, struct error *err);

/* Adds the probes that see compiled code return Qundef. With `storm`, they are placed to make an
 * exit cheap; otherwise, to make a normal return free. False if the code is not as expected. */
bool ruby_find_exit_sites(struct plan *plan, bool storm);
