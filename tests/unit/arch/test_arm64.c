/* arm64's decoder, on words as binutils assembles them. */
#include "arch/arm64/encoding.h"
#include "arch/insn.h"
#include "tests/unit/unit.h"

#define AT 0x12340

static struct insn translated(uint32_t word)
{
	struct insn insn;

	arm64_translate(word, AT, &insn);
	return insn;
}

START_TEST(each_class_has_its_kind_and_writes_its_registers)
{
	static const struct {
		uint32_t word;
		enum insn_kind kind;
		uint32_t written;
	} cases[] = {
		{ 0xd503233f, INSN_NOP, 0 },			   /* paciasp */
		{ 0xd503245f, INSN_NOP, 0 },			   /* bti c */
		{ 0xa9bf7bfd, INSN_MOVE, REGISTER_BIT(ARM64_SP) }, /* stp x29, x30, [sp, #-16]! */
		{ 0xa8c17bfd, INSN_MOVE, 7U << 29 },		   /* ldp x29, x30, [sp], #16 */
		{ 0xd10343ff, INSN_SUBTRACT, REGISTER_BIT(ARM64_SP) }, /* sub sp, sp, #0xd0 */
		{ 0xaa0003e5, INSN_MOVE, 1 << 5 },		       /* mov x5, x0 */
		{ 0x6b0400df, INSN_COMPARE, 0 },		       /* cmp w6, w4 */
		{ 0x08dffc00, INSN_MOVE, 1 },			       /* ldarb w0, [x0] */
		{ 0xd37e1c44, INSN_MULTIPLY, 1 << 4 },		       /* ubfiz x4, x2, #2, #8 */
		{ 0x6d0927e8, INSN_MOVE, 0 },			       /* stp d8, d9, [sp, #144] */
		{ 0xd63f0060, INSN_CALL, REGISTER_BIT(ARM64_LINK) },   /* blr x3 */
		{ 0xd61f0000, INSN_JUMP, 0 },			       /* br x0 */
		{ 0xd65f03c0, INSN_RETURN, 0 },			       /* ret */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct insn insn = translated(cases[i].word);

		ck_assert_msg(insn.kind == cases[i].kind && insn.written == cases[i].written, "%#x",
			      cases[i].word);
	}
}
END_TEST

START_TEST(operands_have_their_values)
{
	ck_assert_uint_eq(translated(0x9405fdf2).target, AT + 0x17f7c8); /* bl */
	ck_assert_uint_eq(translated(0x54ffff81).target, AT - 16);	 /* b.ne */
	ck_assert_int_eq(translated(0x54ffff81).condition, CONDITION_NOT_EQUAL);
	ck_assert_int_eq(translated(0xf0001ac0).from.value, 0x12000 + 0x35b000); /* adrp */
	ck_assert_int_eq(translated(0xf9429800).from.value, 1328); /* ldr x0, [x0, #1328] */
	ck_assert_int_eq(translated(0xf81f83a2).to.value, -8);	   /* stur x2, [x29, #-8] */
	ck_assert_int_eq(translated(0xf86058c0).from.scale, 8);	   /* ldr x0, [x6, w0, uxtw #3] */
	ck_assert_int_eq(translated(0x53051400).with.value, 5);	   /* ubfx w0, w0, #5, #1 */
}
END_TEST

static bool is_sound(const struct operand *operand)
{
	return operand->reg >= NO_REGISTER && operand->reg < REGISTERS &&
	       operand->index >= NO_REGISTER && operand->index < REGISTERS;
}

START_TEST(any_word_names_only_registers_that_exist)
{
	uint64_t seed = 1;

	for (int i = 0; i < 500000; i++) {
		uint32_t word = next_random(&seed);
		struct insn insn = translated(word);

		if (!is_sound(&insn.to) || !is_sound(&insn.from) || !is_sound(&insn.with) ||
		    !is_sound(&insn.second) || insn.target % INSN_BYTES)
			ck_abort_msg("%#x", word);
	}
}
END_TEST

UNIT_MAIN(each_class_has_its_kind_and_writes_its_registers, operands_have_their_values,
	  any_word_names_only_registers_that_exist)
