/* What the hooks that add-hooks puts into Lua's source need. */
#pragma once

#define VMSCOPE_OPS_BEHIND_WATCH
#include "vmscope.h"

/* A callee's function slot is always above its caller's. */
#define LEVEL(L, ci) ((ci)->func - (L)->stack)

#define CHOOSE_DISPATCH() (dispatch = vmscope_watching_ops() ? watched : disptab)

/* The callbacks find the running instruction through savedpc, which Lua keeps in a register. */
#define HOOK_OP(op) vmscope_op_at(op, (savepc(L), L), cl->p, pc - cl->p->code - 1)

void hooks_name_functions(lua_State *L, Proto *parent, int instructions, int locals);
