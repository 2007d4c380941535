/* Decodes what BPF sends of a function: the adapter's `describe` and `line`. */
#pragma once

#include "vm/instance.h"

const struct frame *v8_describe(struct instance *instance, const struct raw_code *code,
				struct symbols *symbols);
uint32_t v8_line(struct instance *instance, const struct raw_code *code, uint32_t offset);

/* The UTF-8 of a run of segments, interned; NULL if it is empty. */
const char *v8_text(struct symbols *symbols, const char *segments, size_t size);
