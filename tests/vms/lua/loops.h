/* Lua's dispatch loop, four times over, so that each state of tracing pays only for its own
 * hooks. A loop returns 0 when it is done, and 1 to give way to another. */

/* Nobody is attached: no hooks at all. Whatever it returns from was entered untraced. */
#define LOOP run_untraced
#define LOOP_LOCALS
#define GIVE_WAY vmscope_attached()
#define HOOK_OP(op)
#define HOOK_LEAVE()
#include "loop.h"
#undef LOOP
#undef LOOP_LOCALS
#undef GIVE_WAY
#undef HOOK_OP
#undef HOOK_LEAVE

#define HOOK_LEAVE() vmscope_leave(LEVEL(L, ci))

/* Only opcode counts are wanted. */
#define LOOP run_counting
#define LOOP_LOCALS uint64_t *counters = vmscope_counters()
#define GIVE_WAY (!vmscope_only_counting())
#define HOOK_OP(op) vmscope_count(counters, op)
#include "loop.h"
#undef LOOP
#undef LOOP_LOCALS
#undef GIVE_WAY
#undef HOOK_OP

/* Only stacks are wanted. */
#define LOOP run_sampling
#define LOOP_LOCALS uint32_t countdown = vmscope_countdown()
#define GIVE_WAY (!vmscope_only_sampling())
#define HOOK_OP(op) vmscope_count_down(countdown, (savepc(L), L))
#include "loop.h"
#undef LOOP
#undef LOOP_LOCALS
#undef GIVE_WAY
#undef HOOK_OP

/* Anything else. The callbacks find the instruction through savedpc, which Lua keeps in a register.
 */
#define LOOP run_traced
#define LOOP_LOCALS
#define GIVE_WAY (!vmscope_attached() | vmscope_only_counting() | vmscope_only_sampling())
#define HOOK_OP(op) vmscope_op_at(op, (savepc(L), L), cl->p, pc - cl->p->code - 1)
#include "loop.h"

void luaV_execute(lua_State *L, CallInfo *ci)
{
	while (vmscope_only_counting()	 ? run_counting(L, ci)
	       : vmscope_only_sampling() ? run_sampling(L, ci)
	       : vmscope_attached()	 ? run_traced(L, ci)
					 : run_untraced(L, ci))
		ci = L->ci;
}
