/* The rows for unwinding, against libdw's reading of the same call-frame information. */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/unwind.h"
#include "elf/function_names.h"
#include "unit.h"

static struct binary *open_file(const char *path)
{
	struct error err;

	return binary_open(open(path, O_RDONLY), path, &err);
}

static struct unwind_row row_for(const unwind_row_list *rows, uint64_t address)
{
	size_t low = 0, high = rows->count;

	while (low < high)
		if (rows->items[(low + high) / 2].address <= address)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	return low ? rows->items[low - 1] : (struct unwind_row){ 0 };
}

START_TEST(every_plain_rule_of_each_loaded_library_is_libdws)
{
	uint64_t seed = 1, compared = 0;

	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		struct binary *bin = map->l_name[0] == '/' ? open_file(map->l_name) : NULL;
		unwind_row_list rows = { 0 };
		struct extent text;

		if (!bin || !binary_section(bin, ".text", &text))
			continue;
		unwind_rows_of(bin, &rows);
		for (int i = 0; i < 1000; i++) {
			uint64_t address = text.address + next_random(&seed) % text.size;
			struct unwind_row ours = row_for(&rows, address),
					  theirs = unwind_row_at(bin, address);

			if (!theirs.kind || ours.kind == UNWIND_ROOT)
				continue;
			ck_assert_msg(ours.kind == theirs.kind && ours.words == theirs.words &&
					      ours.saved == theirs.saved,
				      "%s at %lx", map->l_name, address);
			compared++;
		}
		vec_free(&rows);
		binary_close(bin);
	}
	ck_assert_uint_gt(compared, 3000);
}
END_TEST

START_TEST(damaged_information_gives_rows_in_order)
{
	struct binary *linker = open_file(platform.glibc_linker);
	size_t size = lseek(binary_fd(linker), 0, SEEK_END);
	uint64_t seed = 2, offset;
	char *bytes = xcalloc(size, 1);
	struct extent frames;
	struct error err;

	ck_assert(binary_section(linker, ".eh_frame", &frames));
	ck_assert(!binary_offset_of(linker, frames.address, &offset));
	for (int round = 0; round < 300; round++) {
		int fd = memfd_create("damaged", 0);
		unwind_row_list rows = { 0 };
		struct binary *bin;

		ck_assert_int_eq(pread(binary_fd(linker), bytes, size, 0), size);
		for (int i = 0; i < round; i++)
			bytes[offset + next_random(&seed) % frames.size] = (char)next_random(&seed);
		ck_assert_int_eq(write(fd, bytes, size), size);
		bin = binary_open(fd, "damaged", &err);
		unwind_rows_of(bin, &rows);
		ck_assert(round || rows.count > 1000);
		for (size_t i = 1; i < rows.count; i++)
			if (rows.items[i - 1].address >= rows.items[i].address)
				ck_abort_msg("round %d", round);
		vec_free(&rows);
		binary_close(bin);
	}
	free(bytes);
	binary_close(linker);
}
END_TEST

START_TEST(a_function_is_named_from_the_file)
{
	struct binary *bin = open_file("/proc/self/exe");
	struct function_names *names = function_names_open(bin);
	uint64_t address = (uintptr_t)row_for - _r_debug.r_map->l_addr;
	struct symbol found;

	ck_assert(function_names_find(names, address + 1, &found));
	ck_assert_str_eq(found.name, "row_for");
	ck_assert_uint_eq(found.address, address);
	ck_assert(!function_names_find(names, 1, &found));
	function_names_close(names);
	binary_close(bin);
}
END_TEST

UNIT_MAIN(every_plain_rule_of_each_loaded_library_is_libdws,
	  damaged_information_gives_rows_in_order, a_function_is_named_from_the_file)
