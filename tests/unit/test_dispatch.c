/* The search for a dispatch table, on Debian's Lua and on damaged copies of it. */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "elf/functions.h"
#include "unit.h"
#include "vm/dispatch/dispatch.h"

#define LUA_SLOTS 83

static int copy_of_lua(void)
{
	int from = open("/usr/bin/lua5.4", O_RDONLY), copy = memfd_create("lua", 0);

	ck_assert_int_gt(sendfile(copy, from, NULL, 1 << 24), 0);
	close(from);
	return copy;
}

/* Takes over `fd`. Every probe of a plan must be in the file's code. */
static int plan_for(int fd, size_t slots)
{
	struct error err;
	struct module module = { .path = "lua", .binary = binary_open(fd, "lua", &err) };
	struct target target = { .label = "lua" };
	struct vm vm = { .target = &target, .module = &module };
	struct plan plan = { 0 };
	struct extent text;
	int code;

	ck_assert(module.binary && binary_section(module.binary, ".text", &text));
	for (size_t i = 0; i < slots; i++)
		vec_push(&plan.ops, (struct op_name){ .name = xasprintf("%zu", i) });
	code = dispatch_plan(&plan, &vm, &(struct request){ 0 },
			     &(struct dispatch_table){ .count = slots }, &err);
	vec_each(site, &plan.sites)
		ck_assert(extent_holds(text, site->address));
	plan_free(&plan);
	binary_close(module.binary);
	return code;
}

START_TEST(only_the_right_length_is_found)
{
	ck_assert_int_eq(plan_for(copy_of_lua(), LUA_SLOTS), 0);
	ck_assert_int_lt(plan_for(copy_of_lua(), LUA_SLOTS - 1), 0);
	ck_assert_int_lt(plan_for(copy_of_lua(), LUA_SLOTS + 1), 0);
	ck_assert_int_lt(plan_for(copy_of_lua(), 0), 0);
	ck_assert_int_lt(plan_for(copy_of_lua(), DISPATCH_MAX_HANDLERS + 1), 0);
}
END_TEST

START_TEST(a_damaged_file_is_planned_or_refused)
{
	static const char *const parts[] = { ".text", ".eh_frame_hdr", ".rela.dyn", ".rodata" };
	struct error err;
	struct binary *lua = binary_open(copy_of_lua(), "lua", &err);
	uint64_t seed = 1;
	unsigned refused = 0;

	for (unsigned round = 0; round < 60; round++) {
		int copy = copy_of_lua();
		struct extent part;
		uint64_t offset;

		ck_assert(binary_section(lua, parts[round % ARRAY_SIZE(parts)], &part));
		ck_assert_int_eq(binary_offset_of(lua, part.address, &offset), 0);
		for (unsigned i = 0; i <= round * 4; i++) {
			uint8_t byte = next_random(&seed);

			ck_assert_int_eq(
				pwrite(copy, &byte, 1, offset + next_random(&seed) % part.size), 1);
		}
		refused += plan_for(copy, LUA_SLOTS) < 0;
	}
	ck_assert(refused > 0 && refused < 60);
	binary_close(lua);
}
END_TEST

#define COLD_SLOTS 37

void cold_loop(void), cold_stranger(void);
extern const char cold_handlers[];

/* Each handler is one byte of cold_loop's .cold part. */
__asm__(".pushsection .text\n"
	"cold_handlers: .cfi_startproc; .fill 37, 1, 0xc3; .cfi_endproc\n"
	"cold_loop: .cfi_startproc; jmp cold_handlers; .cfi_endproc\n"
	"cold_stranger: .cfi_startproc; ret; .cfi_endproc\n"
	".section .data.rel.ro; .balign 8; .quad 0; .set slot, 0\n"
	".rept 37; .quad cold_handlers + slot; .set slot, slot + 1; .endr; .quad 0\n"
	".popsection");

START_TEST(a_table_may_lead_only_into_the_cold_part)
{
	struct error err;
	struct module self = { .path = "self",
			       .binary = binary_open(open("/proc/self/exe", O_RDONLY), "self",
						     &err) };
	struct vm vm = { .target = &(struct target){ .label = "self" }, .module = &self };
	uint64_t bias = _r_debug.r_map->l_addr, handlers[COLD_SLOTS];
	struct dispatch_table own = { COLD_SLOTS, .function = (uintptr_t)cold_loop - bias };
	struct dispatch_table other = { COLD_SLOTS, .function = (uintptr_t)cold_stranger - bias };

	ck_assert_int_eq(dispatch_read(&vm, &own, handlers, &err), 0);
	ck_assert_uint_eq(handlers[5], (uintptr_t)cold_handlers + 5 - bias);
	ck_assert_int_lt(dispatch_read(&vm, &other, handlers, &err), 0);
	binary_close(self.binary);
}
END_TEST

UNIT_MAIN(only_the_right_length_is_found, a_table_may_lead_only_into_the_cold_part,
	  a_damaged_file_is_planned_or_refused)
