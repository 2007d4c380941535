/* What the PHP adapter's parts share: php.c knows the engine, php_jit.c its tracing JIT. */
#pragma once

#include "bpf/vm/php/abi.h"
#include "vm/adapter.h"
#include "vm/layout.h"

/* Fills in what follows from the table. False if that lacks a row. */
bool php_layout_fill(const struct layout_table *table, struct php_config *config);

/* Sets the BPF object, its config, the opcodes' names and how functions are named; or refuses a
 * build whose layouts are unknown. */
int php_plan(struct plan *plan, struct error *err);

/* Whether its first request has begun, so that its settings are in force. */
bool php_has_started(const struct plan *plan, const struct process *proc);

int php_plan_exits(struct plan *plan, const struct request *request, struct error *err);
