/* What the hooks that add-hooks puts into Lua's source need. */
#pragma once

#include "vmscope.h"

/* A callee's function slot is always above its caller's. */
#define LEVEL(L, ci) ((ci)->func - (L)->stack)

void hooks_name_functions(lua_State *L, Proto *parent, int instructions, int locals);
