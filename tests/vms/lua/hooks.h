/* What the hooks that add-hooks puts into Lua's source need. */
#pragma once

#include "vmscope.h"

/* Since Lua 5.4.5 a pointer into the stack is the first member of a union. */
#define SLOT(member) (*(const StkId *)&(member))

/* A callee's function slot is always above its caller's. */
#define LEVEL(L, ci) (SLOT((ci)->func) - SLOT((L)->stack))

void hooks_name_functions(lua_State *L, Proto *parent, int instructions, int locals);
