/* The search for a dispatch table, on Debian's Lua and on damaged copies of it. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "elf/functions.h"
#include "unit.h"
#include "vm/dispatch.h"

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
	struct plan plan = { .vm = { .target = &target, .module = &module } };
	struct extent text;
	int code;

	ck_assert(module.binary && binary_section(module.binary, ".text", &text));
	for (size_t i = 0; i < slots; i++)
		vec_push(&plan.ops, (struct op_name){ .name = xasprintf("%zu", i) });
	code = dispatch_plan(&plan, &(struct request){ 0 },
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

UNIT_MAIN(only_the_right_length_is_found, a_damaged_file_is_planned_or_refused)
