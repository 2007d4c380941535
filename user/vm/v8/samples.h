/* What V8's samplers need besides its frames. Both complete a plan that has its config. */
#pragma once

#include "vm/plan.h"

void v8_plan_stacks(struct plan *plan, const struct vm *vm);
int v8_plan_ops(struct plan *plan, const struct vm *vm, struct error *err);
