/* What add-hooks puts into mruby's own files. A frame's level is its index in its fiber. */
#pragma once
#include <mruby.h>

#include "vmscope.h"

void scope_enter(mrb_state *mrb);
void scope_leave(mrb_state *mrb);
void scope_switch(mrb_state *mrb, const struct mrb_context *from);

/* Finding a frame's code takes work, so it is only done for a tracer. */
#define SCOPE_ENTER(mrb) (vmscope_attached() ? scope_enter(mrb) : (void)0)
#define SCOPE_LEAVE(mrb) (vmscope_attached() ? scope_leave(mrb) : (void)0)
