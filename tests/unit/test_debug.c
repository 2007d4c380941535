/* Symbols and layouts from debug information, in each place where builds keep it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf/debug.h"
#include "tests/workloads/debug/shapes.h"
#include "unit.h"
#include "vm/layout.h"

#define STALE 999

static const struct layout_row expected[] = {
	{ "frame.code.name", offsetof(frame_t, code.name) },
	{ "frame_t.code.name[2]", offsetof(frame_t, code.name[2]) },
	{ "frame.line", offsetof(frame_t, line) },
	{ "sizeof(frame_t)", sizeof(frame_t) },
	{ "sizeof(frame.code.name)", 3 * sizeof(short) },
	{ "frame.kind:bit", 8 * (offsetof(frame_t, caller) + sizeof(void *)) + 3 },
	{ "frame.kind:bits", 2 },
	{ "frame.gone", STALE },
	{ "frame.tag.deeper", STALE },
	{ "stranger.tag", STALE },
	{ "FRAME_MAGIC", STALE },
};

static int open_under(const void *root, const char *path)
{
	char *whole = xasprintf("%s%s", (const char *)root, path);
	int fd = open(whole, O_RDONLY);

	free(whole);
	return fd;
}

static void run(const char *command, const char *root)
{
	char line[256];

	snprintf(line, sizeof(line), "%s %s", command, root);
	ck_assert_msg(!system(line), "%s", line);
}

static struct binary *open_program(const char *root)
{
	struct error err;
	struct binary *bin = binary_open(open_under(root, "/bin/shapes"), "shapes", &err);

	debug_locate(bin, "/bin/shapes", open_under, root);
	return bin;
}

/* Whether a table of wrong numbers is put right. */
static bool corrects_layout(struct binary *bin)
{
	struct layout_row rows[ARRAY_SIZE(expected) + 1] = { 0 };
	struct layout_table *table;
	bool right = true;

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		rows[i] = (struct layout_row){ expected[i].name, STALE };
	table = layout_with_dwarf(&(struct layout_table){ "toy", "1", .rows = rows }, bin);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		right &= layout_value(table, expected[i].name, 0) == expected[i].value;
	free(table);
	return right;
}

START_TEST(debug_information_is_found_where_it_is_kept_and_only_if_it_matches)
{
	static const struct {
		const char *how;
		bool symbols, types;
	} cases[] = {
		{ "inside", true, true },
		{ "inside-dwarf4", true, true },
		{ "id", true, true },
		{ "id-given", true, true },
		{ "link", true, true },
		{ "link-given", true, true },
		{ "link-checksum", true, true },
		{ "dwz", true, true },
		{ "dwz-missing", true, false },
		{ "mini", true, false },
		{ "other-id", false, false },
		{ "other-checksum", false, false },
		{ "fifo", false, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char root[] = "/tmp/vmscope-debug-XXXXXX", text[128];
		struct symbol symbol = { 0 };
		struct binary *bin;
		struct error err;

		snprintf(text, sizeof(text), "tests/workloads/debug/split %s", cases[i].how);
		run(text, mkdtemp(root));
		snprintf(text, sizeof(text), "%s/given", root);
		ck_assert_int_eq(debug_add_directory(text, &err), 0);
		bin = open_program(root);
		ck_assert_msg(binary_symbol(bin, "private_frame", &symbol) == cases[i].symbols &&
				      (!cases[i].symbols || symbol.size == sizeof(frame_t)),
			      "symbols of %s", cases[i].how);
		binary_trim(bin);
		ck_assert_msg(corrects_layout(bin) == cases[i].types, "types of %s", cases[i].how);
		binary_close(bin);
		run("rm -r", root);
		ck_assert_int_lt(debug_add_directory(text, &err), 0);
	}
}
END_TEST

START_TEST(damaged_dwarf_is_survived)
{
	char root[] = "/tmp/vmscope-debug-XXXXXX", path[64];
	uint64_t seed = 1;
	unsigned right = 0;
	struct stat status;
	int fd;

	run("tests/workloads/debug/split inside", mkdtemp(root));
	snprintf(path, sizeof(path), "%s/bin/shapes", root);
	fd = open(path, O_RDWR);
	fstat(fd, &status);
	for (int round = 0; round < 1000; round++) {
		/* The DWARF, the symbols and the section headers are in the last 5 kB. */
		off_t at = status.st_size - 1 - (off_t)(next_random(&seed) % 5000);
		uint8_t byte = next_random(&seed), before;
		struct binary *bin;

		ck_assert(pread(fd, &before, 1, at) == 1 && pwrite(fd, &byte, 1, at) == 1);
		bin = open_program(root);
		right += corrects_layout(bin);
		binary_close(bin);
		ck_assert(pwrite(fd, &before, 1, at) == 1);
	}
	ck_assert(right > 0 && right < 1000);
	close(fd);
	run("rm -r", root);
}
END_TEST

UNIT_MAIN(debug_information_is_found_where_it_is_kept_and_only_if_it_matches,
	  damaged_dwarf_is_survived)
