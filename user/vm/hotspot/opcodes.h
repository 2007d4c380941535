/* The names of the JVM's bytecodes. */
#pragma once

#include "vm/plan.h"

void hotspot_name_opcodes(struct plan *plan);
