/* The decoder, the evaluator and the searches, on code that is written out in this program. */
#include <fcntl.h>
#include <link.h>

#include "arch/eval.h"
#include "arch/flow.h"
#include "arch/frames.h"
#include "arch/references.h"
#include "arch/uprobe.h"
#include "elf/functions.h"
#include "tests/unit/arch/samples.h"
#include "unit.h"

static struct binary *self(void)
{
	static struct binary *bin;
	struct error err;

	return bin = bin ?: binary_open(open("/proc/self/exe", O_RDONLY), "self", &err);
}

static uint64_t linked(const void *address)
{
	return (uintptr_t)address - _r_debug.r_map->l_addr;
}

/* What the function returns on the first path that does. */
static const struct value *result_of(const void *function, struct eval **eval)
{
	const struct insn *insn;

	*eval = eval_open(self(), linked(function), EVAL_EACH_ONCE, 64);
	while ((insn = eval_next(*eval)) && insn->kind != INSN_RETURN)
		;
	ck_assert_ptr_nonnull(insn);
	return eval_register(*eval, convention.result);
}

START_TEST(a_chain_of_fields_is_followed_through_a_tail_call_and_the_stack)
{
	struct eval *eval;
	const struct value *count = result_of(sample_fields, &eval);
	struct value heap, vm;
	uint64_t offset, address;

	ck_assert(value_is_field(count, &heap, &offset));
	ck_assert(offset == 24 && count->size == 2);
	ck_assert(value_is_field(&heap, &vm, &offset));
	ck_assert_uint_eq(offset, 8 + 16);
	ck_assert(value_is_global(&vm, &address));
	ck_assert_uint_eq(address, linked(sample_variable));
	ck_assert_uint_eq(eval_calls(eval), 1);
	eval_close(eval);
}
END_TEST

START_TEST(an_index_keeps_its_table_and_its_scale)
{
	struct eval *eval;
	const struct value *address = value_address(result_of(sample_element, &eval));

	ck_assert_int_eq(address->origin, ORIGIN_NONE);
	ck_assert_uint_eq(address->offset, linked(sample_variable) + 72);
	ck_assert_uint_eq(address->scale, 104);
	ck_assert(value_is_start(address->index, convention.arguments[1]));
	eval_close(eval);
}
END_TEST

START_TEST(what_is_overwritten_is_forgotten)
{
	struct eval *eval;

	ck_assert_int_eq(result_of(sample_clobbers, &eval)->origin, ORIGIN_COMPUTED);
	ck_assert_int_eq(eval_holder(eval, &(struct value){ .offset = 7 }), NO_REGISTER);
	ck_assert_int_eq(eval_holder(eval, &(struct value){ .offset = 9 }), convention.frame);
	eval_close(eval);
}
END_TEST

static unsigned count_returns(enum eval_paths paths)
{
	struct eval *eval = eval_open(self(), linked(sample_diamonds), paths, 64);
	const struct insn *insn;
	unsigned returns = 0;

	while ((insn = eval_next(eval)))
		returns += insn->kind == INSN_RETURN;
	eval_close(eval);
	return returns;
}

/* An early return, then two branches that join again. */
START_TEST(paths_are_taken_as_asked)
{
	ck_assert_uint_eq(count_returns(EVAL_STRAIGHT), 1);
	ck_assert_uint_eq(count_returns(EVAL_EACH_ONCE), 2);
	ck_assert_uint_eq(count_returns(EVAL_EVERY_PATH), 1 + 2 * 2);
}
END_TEST

START_TEST(a_function_is_found_by_its_string_and_its_callers_by_it)
{
	static const char *volatile text = sample_text; /* or this code would refer to it too */
	struct extent function = function_with_string(self(), text);
	address_list calls = { 0 };

	ck_assert_uint_eq(function.address, linked(sample_speaker));
	ck_assert_uint_eq(function.size, sample_speaker_end - sample_speaker);
	ck_assert_uint_eq(function_after(self(), function.address).address, linked(sample_caller));
	references_calls(self(), function.address, &calls);
	ck_assert_uint_eq(calls.count, 2);
	ck_assert_uint_eq(calls.items[0], linked(sample_call));
	ck_assert_uint_eq(calls.items[1], linked(sample_tail_call));
	ck_assert_uint_eq(function_with_string(self(), sample_shared_text).size, 0);
	vec_free(&calls);
}
END_TEST

START_TEST(a_frame_is_described_after_each_push)
{
	struct frame_rule rule;

	ck_assert(frame_rule_at(self(), linked(sample_framed), &rule));
	ck_assert(rule.base == convention.stack && rule.offset == 8 && rule.return_address == -8);
	ck_assert_int_eq(rule.saved[convention.frame], 0);
	ck_assert(frame_rule_at(self(), rule.code.address + rule.code.size, &rule));
	ck_assert(rule.base == convention.stack && rule.offset == 16);
	ck_assert_int_eq(rule.saved[convention.frame], -16);
	ck_assert(!frame_rule_at(self(), linked(sample_variable), &rule));
}
END_TEST

START_TEST(calls_through_the_plt_are_found)
{
	struct error err;
	struct binary *lib =
		binary_open(open("/usr/lib/x86_64-linux-gnu/libz.so.1", O_RDONLY), "libz", &err);
	struct symbol callee, caller;
	address_list calls = { 0 };
	unsigned inside = 0;

	ck_assert(binary_export(lib, "deflateEnd", &callee) &&
		  binary_export(lib, "compress2", &caller));
	references_calls(lib, callee.address, &calls);
	vec_each(call, &calls)
		inside += function_around(lib, *call).address == caller.address;
	ck_assert_uint_ge(inside, 1);
	vec_free(&calls);
	binary_close(lib);
}
END_TEST

START_TEST(no_probe_goes_on_an_instruction_that_the_kernel_misreads)
{
	uint64_t entry = linked(sample_misread), end = linked(sample_misread_end), at = entry;
	struct decoder *decoder = decoder_open(self());
	unsigned refused = 0;
	struct error err;
	struct flow flow;

	for (; at < end; at = insn_end(decode(decoder, at)))
		refused += uprobe_check(self(), at, &err) < 0;
	ck_assert_uint_eq(refused, SAMPLE_MISREAD);
	ck_assert_int_eq(uprobe_check(self(), end, &err), 0);
	ck_assert(flow_read(&flow, self(), &entry, 1, (struct extent){ 0 }));
	ck_assert_uint_eq(flow_cheapest_probe(&flow, self(), entry), end);
	flow_free(&flow);
	decoder_close(decoder);
}
END_TEST

START_TEST(evaluation_from_any_byte_ends)
{
	struct extent text;
	uint64_t seed = 1, steps = 0;

	ck_assert(binary_section(self(), ".text", &text));
	for (int round = 0; round < 600; round++) {
		struct eval *eval = eval_open(self(), text.address + next_random(&seed) % text.size,
					      round % 3, 24);

		for (; eval_next(eval); steps++)
			ck_assert(value_equal(eval_outcome(eval), eval_outcome(eval)));
		eval_close(eval);
	}
	ck_assert_uint_gt(steps, 600);
}
END_TEST

UNIT_MAIN(a_chain_of_fields_is_followed_through_a_tail_call_and_the_stack,
	  an_index_keeps_its_table_and_its_scale, what_is_overwritten_is_forgotten,
	  paths_are_taken_as_asked, a_function_is_found_by_its_string_and_its_callers_by_it,
	  a_frame_is_described_after_each_push, calls_through_the_plt_are_found,
	  no_probe_goes_on_an_instruction_that_the_kernel_misreads, evaluation_from_any_byte_ends)
