/* Finds where YJIT's and ZJIT's side exits come back to the interpreter:
 *
 *	call *%rax		into compiled code
 *	...			the result may move to another register
 *	cmp $Qundef, %rdx
 *	jne returned		the test: every return from compiled code passes here
 *	...			the arm: exits pass here, and calls of code that is not compiled
 */
#include <stddef.h>

#include "elf/emulated.h"
#include "elf/x86.h"
#include "vm/ruby/ruby.h"

#define QUNDEF 0x24
#define MAX_PATH 24 /* instructions from a call to its test */
#define MAX_ARM 6
#define MAX_FUNCTION_BYTES (1 << 20)

static const struct caller {
	const char *name;
	bool after_throw;
} callers[] = { { "rb_vm_exec", true }, { "vm_exec_core", false } };

/* The way from one call to its test. */
struct path {
	uint64_t at;
	x86_reg result;
	unsigned length;
	bool has_call;
};

struct route {
	uint64_t test, arm; /* 0 if the call's result is never compared with Qundef */
	x86_reg result;
	bool has_call; /* on some way to the test, which overwrites the return address */
};

struct finder {
	struct plan *plan;
	const struct binary *bin;
	struct x86_decoder *decoder;
	bool storm;
};

static bool is_register(const cs_x86_op *operand, x86_reg reg)
{
	return operand->type == X86_OP_REG && operand->reg == reg;
}

static bool tests_result(const cs_insn *insn, x86_reg result)
{
	const cs_x86_op *operands = insn->detail->x86.operands;

	return insn->id == X86_INS_CMP && is_register(&operands[0], result) &&
	       operands[1].type == X86_OP_IMM && operands[1].imm == QUNDEF;
}

static void reach_test(struct finder *finder, const struct path *path, struct route *route)
{
	const cs_insn *jump = x86_decode(finder->decoder, path->at);

	if (!jump || (jump->id != X86_INS_JE && jump->id != X86_INS_JNE))
		return;
	if (!route->test) {
		route->test = path->at;
		route->arm =
			jump->id == X86_INS_JE ? x86_branch_target(jump) : path->at + jump->size;
		route->result = path->result;
	}
	/* One probe could not see two tests. */
	route->has_call |= path->has_call || route->test != path->at;
}

/* Follows one path to its end, and gives each branch on the way to `pending`. */
static void follow(struct finder *finder, struct path path, struct route *route,
		   struct path *pending, size_t *count)
{
	while (path.at && path.length++ < MAX_PATH) {
		const cs_insn *insn = x86_decode(finder->decoder, path.at);
		const cs_x86_op *operands;
		uint64_t target;

		if (!insn || insn->id == X86_INS_RET)
			return;
		operands = insn->detail->x86.operands;
		target = x86_branch_target(insn);
		path.at += insn->size;
		if (tests_result(insn, path.result)) {
			reach_test(finder, &path, route);
			return;
		}
		if (insn->id == X86_INS_JMP) {
			path.at = target;
		} else if (insn->id == X86_INS_CALL) {
			if (path.result == X86_REG_RAX)
				return;
			path.has_call = true;
		} else if (target) {
			pending[*count] = path;
			pending[(*count)++].at = target;
		} else if (insn->id == X86_INS_MOV && operands[0].type == X86_OP_REG &&
			   path.result == X86_REG_RAX && is_register(&operands[1], X86_REG_RAX)) {
			path.result = operands[0].reg;
		}
	}
}

static struct route route_from(struct finder *finder, uint64_t return_address)
{
	/* Depth first, so no two pending paths have the same length. */
	struct path pending[MAX_PATH + 1] = { { .at = return_address, .result = X86_REG_RAX } };
	struct route route = { 0 };
	size_t count = 1;

	while (count) {
		count--;
		follow(finder, pending[count], &route, pending, &count);
	}
	return route;
}

/* The arm's first emulated instruction if only moves come before it, which keep the flags; else
 * its start. */
static uint64_t place_in_arm(struct finder *finder, const struct route *route)
{
	uint64_t at = route->arm;

	for (int i = 0; i < MAX_ARM && !x86_is_emulated(finder->bin, at); i++) {
		const cs_insn *insn = x86_decode(finder->decoder, at);

		if (!insn || insn->id != X86_INS_MOV ||
		    is_register(&insn->detail->x86.operands[0], route->result) ||
		    is_register(&insn->detail->x86.operands[0], X86_REG_RCX))
			return route->arm;
		at += insn->size;
	}
	return x86_is_emulated(finder->bin, at) ? at : route->arm;
}

/* Calls that share a probe share its site. */
static bool add_site(struct plan *plan, uint64_t address, struct ruby_exit_site site)
{
	struct ruby_config *config = plan->config;

	vec_each(known, &plan->sites) {
		struct ruby_exit_site *shared = &config->sites[known->value];

		if (known->address != address)
			continue;
		for (int i = 0; i < RUBY_SITE_RETURNS; i++)
			if (!shared->returns[i]) {
				shared->returns[i] = site.returns[0];
				return shared->result == site.result;
			}
		return false;
	}
	if (plan->sites.count == RUBY_MAX_EXIT_SITES)
		return false;
	config->sites[plan->sites.count] = site;
	vec_push(&plan->sites, (struct site){ .program = "ruby_exit",
					      .address = address,
					      .value = plan->sites.count });
	return true;
}

static bool add_call(struct finder *finder, const struct caller *caller, uint64_t return_address,
		     struct route route)
{
	struct ruby_exit_site site = { .returns = { return_address },
				       .tested = !route.has_call,
				       .after_throw = caller->after_throw };
	uint64_t address = place_in_arm(finder, &route);

	if (route.has_call) {
		address = return_address;
		route.result = X86_REG_RAX;
	} else if (finder->storm && !x86_is_emulated(finder->bin, address)) {
		address = route.test;
	}
	site.result = x86_saved_index(route.result);
	return x86_saved_index(route.result) >= 0 && add_site(finder->plan, address, site);
}

static bool scan(struct finder *finder, const struct caller *caller, const struct symbol *function)
{
	uint64_t at = function->address;
	size_t found = 0;

	while (at - function->address < function->size) {
		const cs_insn *insn = x86_decode(finder->decoder, at);
		struct route route;

		if (!insn)
			return false;
		at += insn->size;
		if (insn->id != X86_INS_CALL || insn->detail->x86.operands[0].type != X86_OP_REG)
			continue;
		route = route_from(finder, at);
		if (route.test && !add_call(finder, caller, at, route))
			return false;
		found += route.test != 0;
	}
	return found > 0;
}

bool ruby_find_exit_sites(struct plan *plan, bool storm)
{
	struct binary *bin = plan->vm.module->binary;
	struct finder finder = { plan, bin, x86_open(bin), storm };
	struct symbol function;
	bool found = true;

	for (size_t i = 0; found && i < ARRAY_SIZE(callers); i++)
		found = binary_symbol(bin, callers[i].name, &function) &&
			function.size < MAX_FUNCTION_BYTES && scan(&finder, &callers[i], &function);
	x86_close(finder.decoder);
	if (!found)
		vec_free(&plan->sites);
	return found;
}
