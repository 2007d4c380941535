/* Decodes what BPF sends of a method: the adapter's `describe` and `line`. */
#pragma once

#include "vm/instance.h"

/* Takes out what the VM numbers anew in each run: "Shop$$Lambda$7/0x7f00c0" becomes
 * "Shop$$Lambda". */
void hotspot_drop_serials(char *name);

/* The parameters of a descriptor as in Java source, to be freed: "(I[Ljava/lang/String;)V" has
 * "(int, java.lang.String[])". */
char *hotspot_parameters(const char *descriptor);

const struct frame *hotspot_describe(struct instance *instance, const struct raw_code *code,
				     struct symbols *symbols);

/* The line at a bytecode index, or 0 if the class was compiled without lines. */
uint32_t hotspot_line(struct instance *instance, const struct raw_code *code, uint32_t index);
