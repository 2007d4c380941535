/* Decodes what bpf/vm/v8/programs.bpf.c sends of a function: the plan's `describe` and `line`. */
#pragma once

#include "vm/adapter.h"

const struct frame *v8_describe(struct plan *plan, const struct raw_code *code,
				const struct process *proc, struct symbols *symbols);
uint32_t v8_line(struct plan *plan, const struct raw_code *code, uint32_t offset);

/* The UTF-8 of a run of segments, interned; NULL if it is empty. */
const char *v8_text(struct symbols *symbols, const char *segments, size_t size);
