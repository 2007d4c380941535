/* Finds where YJIT's and ZJIT's side exits come back to the interpreter:
 *
 *	result = compiled(ec, ec->cfp);	  a call through a register
 *	if (result == Qundef)		  the test: every return from compiled code passes here
 *		...			  the arm: exits do, and calls of code that is not compiled
 *
 * That is in the dispatch loop, and in the function that calls the loop. Before Ruby 3.3 the loop
 * leaves it to vm_sendish(), which may return the result untested. */
#include "arch/eval.h"
#include "arch/uprobe.h"
#include "elf/functions.h"
#include "vm/ruby/arch/arch.h"
#include "vm/ruby/ruby.h"

#define MAX_PATH 24 /* instructions from a call to its test */
#define MAX_ARM 6
#define MAX_SEND_STEPS 64
#define MAX_FUNCTION_BYTES (1 << 20)

struct route {
	uint64_t test, arm; /* 0 if the call's result is never compared with Qundef */
	int result;	    /* the register that holds it there */
	bool has_call;	    /* on some way to the test, which overwrites the return address */
};

struct finder {
	struct plan *plan;
	const struct ruby_build *ruby;
	struct binary *bin;
	struct decoder *decoder;
	bool storm;
};

static bool tests_result(const struct finder *finder, struct eval *eval, const struct insn *insn)
{
	return insn->kind == INSN_COMPARE && insn->with.kind == OPERAND_NUMBER &&
	       insn->with.value == finder->ruby->config.layout.undef &&
	       value_is_start(eval_operand(eval, &insn->from), convention.result);
}

static void reach_test(struct finder *finder, struct eval *eval, const struct insn *compare,
		       struct route *route)
{
	const struct insn *jump = decode(finder->decoder, insn_end(compare));
	int result = compare->from.kind == OPERAND_REGISTER
			     ? compare->from.reg
			     : eval_holder(eval, eval_operand(eval, &compare->from));

	if (!jump || (jump->condition != CONDITION_EQUAL && jump->condition != CONDITION_NOT_EQUAL))
		return;
	if (!route->test) {
		route->test = jump->address;
		route->arm = jump->condition == CONDITION_EQUAL ? jump->target : insn_end(jump);
		route->result = result;
	}
	/* One probe could not see two tests. */
	route->has_call |=
		eval_calls(eval) || route->test != jump->address || result == NO_REGISTER;
}

static struct route route_from(struct finder *finder, uint64_t return_address)
{
	struct eval *eval = eval_open(finder->bin, return_address, EVAL_EVERY_PATH, MAX_PATH);
	struct route route = { 0 };
	const struct insn *insn;

	while ((insn = eval_next(eval)))
		if (tests_result(finder, eval, insn)) {
			reach_test(finder, eval, insn, &route);
			eval_end_path(eval);
		}
	eval_close(eval);
	return route;
}

static bool is_emulated(const struct finder *finder, uint64_t address)
{
	return uprobe_effect(finder->bin, address) == UPROBE_EMULATED;
}

/* The arm's first emulated instruction if only moves come before it, which keep the flags; else
 * its start. */
static uint64_t place_in_arm(struct finder *finder, const struct route *route)
{
	uint32_t needed = REGISTER_BIT(route->result) | REGISTER_BIT(RUBY_THROW_SP_REGISTER);
	uint64_t at = route->arm;

	for (int i = 0; i < MAX_ARM && !is_emulated(finder, at); i++) {
		const struct insn *insn = decode(finder->decoder, at);

		if (!insn || insn->kind != INSN_MOVE || insn->with.kind != OPERAND_NONE ||
		    (insn->written & needed))
			return route->arm;
		at = insn_end(insn);
	}
	return is_emulated(finder, at) ? at : route->arm;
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

static bool add_call(struct finder *finder, uint64_t return_address, const struct route *route,
		     bool after_throw)
{
	struct ruby_exit_site site = { .returns = { return_address },
				       .result = convention.result,
				       .after_throw = after_throw };
	uint64_t address = return_address;

	if (route->test && !route->has_call) {
		site.tested = true;
		site.result = route->result;
		address = place_in_arm(finder, route);
		if (finder->storm && !is_emulated(finder, address))
			address = route->test;
	}
	return add_site(finder->plan, address, site);
}

enum callee {
	CALLEE_UNKNOWN,
	CALLEE_COMPILED, /* it is given ec and ec->cfp */
	CALLEE_METHOD, /* it is given a struct on the stack; its Qundef means "a frame is pushed" */
};

/* By the arguments that the straight code from `start` up to the call sets. */
static enum callee callee_of(const struct finder *finder, uint64_t start, uint64_t call)
{
	struct eval *eval = eval_open(finder->bin, start, EVAL_STRAIGHT, MAX_SEND_STEPS);
	enum callee callee = CALLEE_UNKNOWN;
	const struct value *third;
	const struct insn *insn;
	uint64_t offset;
	struct value ec;

	while ((insn = eval_next(eval)) && insn->address != call)
		continue;
	third = eval_register(eval, convention.arguments[2]);
	/* The compiler may keep the struct's address in a register for the whole loop. */
	if (insn && third->origin == ORIGIN_START && insn->from.reg != convention.arguments[2] &&
	    REGISTER_BIT(third->reg) & (convention.preserved | REGISTER_BIT(convention.stack)))
		callee = CALLEE_METHOD;
	else if (insn &&
		 value_is_field(eval_register(eval, convention.arguments[1]), &ec, &offset) &&
		 offset == finder->ruby->config.layout.ec.cfp &&
		 value_equal(&ec, eval_register(eval, convention.arguments[0])))
		callee = CALLEE_COMPILED;
	eval_close(eval);
	return callee;
}

/* Since 3.3, ec->cfp has been read long before the call, which is known by its test instead. */
static bool try_call(struct finder *finder, uint64_t start, const struct insn *call,
		     bool after_throw)
{
	enum callee callee = callee_of(finder, start, call->address);
	struct route route;

	if (call->kind == INSN_JUMP) /* a tail call leaves no return address of its own */
		return callee != CALLEE_COMPILED;
	if (callee == CALLEE_METHOD ||
	    (callee == CALLEE_UNKNOWN && !finder->ruby->layout.jit_resumes))
		return true;
	route = route_from(finder, insn_end(call));
	if (!route.test && callee == CALLEE_UNKNOWN)
		return true;
	return add_call(finder, insn_end(call), &route, after_throw);
}

static bool scan(struct finder *finder, struct extent function, bool after_throw)
{
	uint64_t start = function.address;

	for (uint64_t at = start; extent_holds(function, at);) {
		const struct insn *decoded = decode(finder->decoder, at);
		struct insn insn;

		if (!decoded || function.size > MAX_FUNCTION_BYTES)
			return false;
		insn = *decoded;
		at = insn_end(&insn);
		if ((insn.kind == INSN_CALL || insn.kind == INSN_JUMP) &&
		    insn.from.kind == OPERAND_REGISTER &&
		    !try_call(finder, start, &insn, after_throw))
			return false;
		if (!insn_is_straight(&insn))
			start = at;
	}
	return true;
}

/* False unless the functions have at least one site among them. Frees the list. */
static bool scan_all(struct finder *finder, address_list *functions, bool after_throw)
{
	size_t before = finder->plan->sites.count;
	bool sound = true;

	vec_each(function, functions)
		sound = sound && scan(finder, function_around(finder->bin, *function), after_throw);
	vec_free(functions);
	return sound && finder->plan->sites.count > before;
}

static void add_callees(const struct finder *finder, const char *op, address_list *functions)
{
	struct eval *eval = eval_open(finder->bin, ruby_handler_of(finder->ruby, op),
				      EVAL_EACH_ONCE, MAX_SEND_STEPS);
	const struct insn *insn;

	while ((insn = eval_next(eval)))
		if (insn->kind == INSN_CALL && insn->target)
			ruby_add_function(functions, finder->bin, insn->target);
	eval_close(eval);
}

static bool scan_sends(struct finder *finder, uint64_t loop)
{
	static const char *const sends[] = { "send", "opt_send_without_block", "invokesuper",
					     "invokeblock" };
	address_list functions = { 0 };

	ruby_add_function(&functions, finder->bin, loop);
	for (size_t i = 0; !finder->ruby->layout.jit_resumes && i < ARRAY_SIZE(sends); i++)
		add_callees(finder, sends[i], &functions);
	return scan_all(finder, &functions, false);
}

static bool scan_callers(struct finder *finder, uint64_t loop)
{
	address_list functions = { 0 };

	ruby_add_callers(&functions, finder->bin, loop);
	return scan_all(finder, &functions, finder->ruby->layout.jit_resumes);
}

bool ruby_find_exit_sites(struct plan *plan, const struct vm *vm, bool storm)
{
	struct binary *bin = vm->module->binary;
	struct finder finder = { plan, ruby_build_of(vm), bin, decoder_open(bin), storm };
	uint64_t loop = ruby_find_loop(vm).address;
	bool found = loop && scan_callers(&finder, loop) && scan_sends(&finder, loop);

	decoder_close(finder.decoder);
	return found;
}
