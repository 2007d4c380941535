/* Lua's dispatch loop, four times over, so that each state of tracing pays only for its own
 * hooks. A loop returns 0 when it is done, and 1 to give way to another. loop.h undefines the
 * macros that it is given. */

#define HOOK_ENTER(argc)
#define HOOK_LEAVE()

/* Nobody is attached. */
#define LOOP run_untraced
#define LOOP_LOCALS
#define GIVE_WAY vmscope_attached()
#define HOOK_OP(op)
#include "loop.h"

#define LOOP run_counting
#define LOOP_LOCALS uint64_t *counters = vmscope_counters()
#define GIVE_WAY (!vmscope_only_counting())
#define HOOK_OP(op) vmscope_count(counters, op)
#include "loop.h"

#define LOOP run_sampling
#define LOOP_LOCALS uint32_t countdown = vmscope_countdown()
#define GIVE_WAY (!vmscope_only_sampling())
#define HOOK_OP(op) vmscope_count_down(countdown, (savepc(L), L))
#include "loop.h"

#undef HOOK_ENTER
#undef HOOK_LEAVE
#define HOOK_ENTER(argc) vmscope_enter(L, ci_func(ci)->p, LEVEL(L, ci), argc)
#define HOOK_LEAVE() vmscope_leave(LEVEL(L, ci))

/* Anything else. The callbacks find the instruction through savedpc, which Lua keeps in a register.
 */
#define LOOP run_traced
#define LOOP_LOCALS
#define GIVE_WAY (!vmscope_attached() | vmscope_only_counting() | vmscope_only_sampling())
#define HOOK_OP(op) vmscope_op_at(op, (savepc(L), L), cl->p, pc - cl->p->code - 1)
#include "loop.h"

void luaV_execute(lua_State *L, CallInfo *ci)
{
	while (!vmscope_attached()	 ? run_untraced(L, ci)
	       : vmscope_only_counting() ? run_counting(L, ci)
	       : vmscope_only_sampling() ? run_sampling(L, ci)
					 : run_traced(L, ci))
		ci = L->ci;
}
