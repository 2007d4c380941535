/* The parsers of USDT arguments and of --probe. */
#include <stdio.h>
#include <string.h>

#include "arch/usdt_args.h"
#include "unit.h"
#include "vm/usdt/map.h"

static struct usdt_operand parsed(const char *arguments, unsigned number)
{
	struct usdt_operand operand;
	struct error err;

	ck_assert_msg(!usdt_argument_parse(arguments, number, NULL, &operand, &err), "%s",
		      err.message);
	return operand;
}

START_TEST(registers_and_constants)
{
	const char *list = " 8@%r12  -4@%r9d 1@%bh -4@$-5 %rax 8@(%rdi, %rsi, 2) 2@$0x10";

	ck_assert(parsed(list, 0).base == USDT_R12 && !parsed(list, 0).memory);
	ck_assert(parsed(list, 1).base == USDT_R9 && parsed(list, 1).is_signed);
	ck_assert(parsed(list, 2).base == USDT_BX && parsed(list, 2).high_byte);
	ck_assert(parsed(list, 3).displacement == (__u64)-5 && !parsed(list, 3).memory);
	ck_assert_int_eq(parsed(list, 4).size, 8);
	ck_assert(parsed(list, 5).index == USDT_SI && parsed(list, 5).scale == 1);
	ck_assert_int_eq(parsed(list, 6).displacement, 16);
}
END_TEST

START_TEST(any_memory_operand_reads_back)
{
	static const struct {
		const char *name;
		enum usdt_register number;
	} registers[] = { { "", USDT_ZERO },
			  { "%rax", USDT_AX },
			  { "%rsp", USDT_SP },
			  { "%r8", USDT_R8 },
			  { "%r15", USDT_R15 } };
	uint64_t seed = 1;

	for (int round = 0; round < 5000; round++) {
		size_t base = next_random(&seed) % 5, index = 1 + next_random(&seed) % 4;
		int size = 1 << next_random(&seed) % 4, scale = (int)(next_random(&seed) % 4);
		int displacement = (int)next_random(&seed), segment = round & 1;
		struct usdt_operand operand;
		char text[128];

		snprintf(text, sizeof(text), "8@%%rdi %d@%s%d(%s,%s,%d)", size,
			 segment ? "%fs:" : "", displacement, registers[base].name,
			 registers[index].name, 1 << scale);
		operand = parsed(text, 1);
		ck_assert(operand.memory && operand.size == size && operand.scale == scale);
		ck_assert(operand.base == registers[base].number &&
			  operand.index == registers[index].number);
		ck_assert((__s64)operand.displacement == displacement &&
			  operand.thread_local == segment);
	}
}
END_TEST

START_TEST(what_is_not_understood_is_quoted)
{
	static const char *const bad[] = { "8@",	 "3@%rax",
					   "16@%rax",	 "8f@%rax",
					   "8@%xmm1",	 "8@%raxx",
					   "8@(%eax)",	 "8@(%rax",
					   "8@()",	 "8@(%rax,%rbx,3)",
					   "8@16(%rip)", "8@name(%rip)",
					   "8@%gs:8",	 "8@$",
					   "8@$1+",	 "8@$99999999999999999999",
					   "8@[x0,8]" };
	struct usdt_operand operand;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		ck_assert_msg(usdt_argument_parse(bad[i], 0, NULL, &operand, &err) < 0, "%s",
			      bad[i]);
		ck_assert_ptr_nonnull(strstr(err.message, bad[i]));
	}
}
END_TEST

START_TEST(mappings_keep_their_fields)
{
	const char *values[] = { "enter=Vm:In,class=arg1:arg2,name=arg3:int,builtin",
				 "leave=Vm:Out" };
	usdt_map map = { 0 };
	struct error err;

	ck_assert_int_eq(usdt_map_read(&map, values, 2, &err), 0);
	ck_assert(map.count == 2 && map.items[0].builtin && map.items[1].role == ROLE_LEAVE);
	ck_assert_str_eq(map.items[0].name, "In");
	ck_assert_int_eq(map.items[0].fields[USDT_CLASS].length, 2);
	ck_assert_int_eq(map.items[0].fields[USDT_NAME].form, USDT_NUMBER);
	ck_assert(!map.items[1].fields[USDT_NAME].given);
	vec_free(&map);
}
END_TEST

START_TEST(any_mix_of_tokens_is_read_or_refused)
{
	static const char *const tokens[] = { "op=a:b", "leave=a:c", "name=", "arg1",	 ":",
					      ",",	"=",	     " ",     "builtin", "8@",
					      "-",	"(",	     ")",     "%rax",	 "$",
					      "7",	"%fs:",	     "\xff" };
	uint64_t seed = 2;

	for (int round = 0; round < 20000; round++) {
		char text[256] = "", *end = text;
		const char *value = text;
		struct usdt_operand operand;
		struct error err = { "", "" };

		for (uint64_t count = next_random(&seed) % 8; count; count--)
			end = stpcpy(end, tokens[next_random(&seed) % ARRAY_SIZE(tokens)]);
		ck_assert(!usdt_map_check(&value, 1, &err) || !strncmp(err.message, "--probe", 7));
		if (!usdt_argument_parse(text, 0, NULL, &operand, &err))
			ck_assert(operand.base < USDT_REGISTERS && operand.size &&
				  operand.size <= 8);
	}
}
END_TEST

UNIT_MAIN(registers_and_constants, any_memory_operand_reads_back, what_is_not_understood_is_quoted,
	  mappings_keep_their_fields, any_mix_of_tokens_is_read_or_refused)
