/* Seeded properties of the jitdump and perf-map readers, and of the index over them. */
#include <string.h>

#include "jit/demangle.h"
#include "tests/fuzz/jit_file.h"
#include "tests/unit/unit.h"

#define RECORDS 24
#define HEADER_BYTES 40

struct dump {
	uint8_t bytes[32 << 10];
	size_t size;
	size_t starts[RECORDS + 1];
	bool big_endian;
};

static void put_at(struct dump *dump, size_t at, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		dump->bytes[at + (dump->big_endian ? size - 1 - i : i)] = value >> 8 * i;
}

static void put(struct dump *dump, uint64_t value, size_t size)
{
	put_at(dump, dump->size, value, size);
	dump->size += size;
}

static void put_string(struct dump *dump, const char *text)
{
	memcpy(dump->bytes + dump->size, text, strlen(text) + 1);
	dump->size += strlen(text) + 1;
}

static void put_body(struct dump *dump, uint32_t type, uint64_t *seed)
{
	uint64_t address = 0x7f0000000000 + next_random(seed) % 8 * 64;
	uint64_t size = next_random(seed) % 300, lines = 1 + size % 7;

	if (type == JIT_LOAD || type == JIT_MOVE) {
		put(dump, 41, 4);
		put(dump, 42, 4);
		put(dump, address, 8);
		if (type == JIT_MOVE)
			put(dump, address ^ 64, 8);
		put(dump, address, 8);
		put(dump, size, 8);
		put(dump, dump->size, 8);
	}
	if (type == JIT_LOAD)
		put_string(dump, size % 2 ? "JS:*add /app.js:1:2" : "_ZN3foo3barEv");
	if (type == JIT_UNWINDING_INFO)
		for (int i = 0; i < 3; i++)
			put(dump, size >> i, 8);
	if (type == JIT_DEBUG_INFO) {
		put(dump, address, 8);
		put(dump, lines, 8);
		for (uint64_t i = 0; i < lines; i++) {
			put(dump, address + 0x40 + i * 8, 8);
			put(dump, i, 4);
			put(dump, 16 << i % 4,
			    4); /* with the line, it resembles a record's start */
			put_string(dump, i % 3 ? "\xff" : "app.js");
		}
	}
	if (type == JIT_LOAD || type >= JIT_UNWINDING_INFO)
		while (size--)
			put(dump, next_random(seed) % 2 ? next_random(seed) : 0, 1);
}

static void make_dump(struct dump *dump, uint64_t *seed)
{
	static const uint32_t types[] = { 0, 0, 0, 1, 2, 2, 3, 4, 9 };
	uint64_t time = 400000000000;

	*dump = (struct dump){ .big_endian = next_random(seed) % 2 };
	put(dump, 0x4a695444, 4);
	put(dump, 1, 4);
	put(dump, HEADER_BYTES, 4);
	put(dump, 62, 4);
	put(dump, next_random(seed) % 2 ? 0xdeadbeef : 0, 4);
	dump->size = HEADER_BYTES;
	for (int i = 0; i < RECORDS; i++) {
		/* An unknown record is only ever recognised by its time, which the first sets. */
		uint32_t type = types[next_random(seed) % (ARRAY_SIZE(types) - (i < 2))];

		dump->starts[i] = dump->size;
		put(dump, type, 4);
		put(dump, 0, 4);
		put(dump, time += next_random(seed) % 1000000, 8);
		put_body(dump, type, seed);
		dump->size += next_random(seed) % 8;
		put_at(dump, dump->starts[i] + 4, dump->size - dump->starts[i], 4);
	}
	dump->starts[RECORDS] = dump->size;
}

static int open_reader(struct jit_reader *reader, const void *bytes, size_t size)
{
	int fd = memfd_create("jit", MFD_CLOEXEC);

	append(fd, bytes, size);
	jit_reader_open(reader, fd, "input");
	return fd;
}

START_TEST(a_growing_dump_gives_each_record_once_it_is_whole)
{
	for (uint64_t round = 0, seed = 1; round < 60; round++) {
		size_t written = 0, read = 0;
		struct jit_reader reader;
		struct jit_record record;
		struct error err;
		struct dump dump;
		int fd = open_reader(&reader, "", 0);

		make_dump(&dump, &seed);
		while (written < dump.size) {
			size_t step = 1 + next_random(&seed) % (round % 4 ? 90 : 3);

			step = step < dump.size - written ? step : dump.size - written;
			append(fd, dump.bytes + written, step);
			written += step;
			ck_assert(jit_reader_poll(&reader));
			while (jit_reader_next(&reader, &record, &err)) {
				ck_assert_msg(record.kind < JIT_GARBLED, "%s", record.text);
				ck_assert_uint_eq(record.offset, dump.starts[read++]);
			}
			if (written >= HEADER_BYTES &&
			    (dump.starts[read] > written ||
			     (read < RECORDS && dump.starts[read + 1] <= written) ||
			     jit_reader_finish(&reader, &err) != (written != dump.starts[read])))
				ck_abort_msg("round %lu: %zu records of %zu bytes", round, read,
					     written);
		}
		ck_assert_uint_eq(read, RECORDS);
		jit_reader_close(&reader);
	}
}

static void garble(struct dump *dump, size_t victim, uint64_t *seed)
{
	size_t start = dump->starts[victim], size = dump->starts[victim + 1] - start;
	uint64_t way = next_random(seed) % 6;
	const uint32_t sizes[] = { 0, UINT32_MAX, 16 + next_random(seed) % size,
				   size + 16 + next_random(seed) % 2000 };

	if (way < ARRAY_SIZE(sizes)) {
		/* A size that ends at another record's start leaves no trace. */
		for (size_t i = victim + 1; i <= RECORDS; i++)
			if (start + sizes[way] == dump->starts[i])
				return;
		put_at(dump, start + 4, sizes[way], 4);
		return;
	}
	for (size_t i = way == 4 ? 0 : 16; i < size; i++)
		dump->bytes[start + i] = next_random(seed);
}

START_TEST(a_garbled_record_costs_only_itself)
{
	for (uint64_t round = 0, seed = 2; round < 4000; round++) {
		size_t victim = next_random(&seed) % RECORDS, next = 0;
		struct jit_reader reader;
		struct jit_record record;
		struct error err;
		struct dump dump;

		make_dump(&dump, &seed);
		garble(&dump, victim, &seed);
		open_reader(&reader, dump.bytes, dump.size);
		while (jit_reader_next(&reader, &record, &err) > 0) {
			if (record.kind >= JIT_GARBLED || record.offset == dump.starts[victim])
				continue;
			next += next == victim;
			if (next >= RECORDS || record.offset != dump.starts[next++])
				ck_abort_msg("round %lu: victim at %zu, a record at %lu", round,
					     dump.starts[victim], record.offset);
		}
		ck_assert_msg(next + (next == victim) == RECORDS, "round %lu: victim %zu, only %zu",
			      round, victim, next);
		jit_reader_close(&reader);
	}
}

START_TEST(no_dump_crashes_the_readers)
{
	static const uint64_t edges[] = { 0, 1, 15, 16, 56, INT32_MAX, UINT32_MAX, UINT64_MAX };

	for (uint64_t round = 0, seed = 3; round < 1000; round++) {
		struct dump dump;

		make_dump(&dump, &seed);
		for (uint64_t i = 1 + round % 12; i; i--) {
			size_t at = dump.starts[next_random(&seed) % RECORDS] - 40 +
				    next_random(&seed) % 28 * 4;
			uint64_t value = next_random(&seed);

			put_at(&dump, at, value % 3 ? edges[value % 8] : value, value & 8 ? 8 : 4);
		}
		exercise_jit_file("", 0, dump.bytes, round % 3 ? dump.size : seed % dump.size);
	}
}

START_TEST(no_map_crashes_the_readers)
{
	static const char *const words[] = { "0x",   "7F00",  "ffffffffffffffff",
					     "10",   "0",     " ",
					     " ",    "\t",    "\r",
					     "\n",   "\n",    "name",
					     "\xff", "_Z1fv", "-" };

	for (uint64_t round = 0, seed = 4; round < 1000; round++) {
		struct dump text = { 0 };

		for (uint64_t i = next_random(&seed) % 200; i; i--) {
			put_string(&text, words[next_random(&seed) % ARRAY_SIZE(words)]);
			text.size -= seed % 50 != 0;
		}
		exercise_jit_file("10 8 a\n", round % 2 ? 7 : 0, text.bytes, text.size);
	}
}

struct event {
	uint64_t address, size, time;
	uint32_t value;
};

static uint32_t scan(const struct event *events, size_t count, uint64_t address, uint64_t time)
{
	const struct event *best = NULL;

	for (const struct event *event = events; event < events + count; event++)
		if (address >= event->address && address - event->address < event->size &&
		    event->time <= time && (!best || event->time >= best->time))
			best = event;
	return best ? best->value : SPAN_NOTHING;
}

START_TEST(lookups_equal_a_scan_of_all_events)
{
	for (uint64_t round = 0, seed = 5; round < 100; round++) {
		uint64_t base = round % 5 ? next_random(&seed) : round % 2 * -1024ULL;
		bool in_order = round % 3;
		struct spans spans = { 0 };
		struct event events[400];

		for (size_t count = 0; count < ARRAY_SIZE(events) - 1;) {
			struct event next = { base + next_random(&seed) % 1024,
					      next_random(&seed) % (2 << seed % 9),
					      in_order ? count / 3 : next_random(&seed) % 150,
					      count };

			if (in_order && next_random(&seed) % 4 == 0) {
				uint64_t from = base + next_random(&seed) % 1024;

				next.value = scan(events, count, from, next.time);
				events[count++] =
					(struct event){ from, next.size, next.time, SPAN_NOTHING };
				spans_move(&spans, from, next.address, next.size, next.time);
			} else {
				spans_add(&spans, next.address, next.size, next.time, next.value);
			}
			events[count++] = next;
			for (int i = next_random(&seed) % 4 ? 0 : 8; i; i--) {
				uint64_t address = base + next_random(&seed) % 1100;
				uint64_t time = next_random(&seed) % 160;
				const struct span *found = spans_find(&spans, address, time);

				if ((found ? found->value : SPAN_NOTHING) !=
				    scan(events, count, address, time))
					ck_abort_msg("round %lu, after %zu events", round, count);
			}
		}
		spans_free(&spans);
	}
}

static void expect_demangled(const char *name, const char *expected)
{
	char *plain = demangle(name);

	ck_assert_str_eq(plain, expected);
	free(plain);
}

START_TEST(names_are_demangled_unless_they_would_explode)
{
	char bomb[1024] = "_Z1f1AIiE", *end = bomb + strlen(bomb);

	expect_demangled("_ZN2v88internal4Heap7CollectEi", "v8::internal::Heap::Collect(int)");
	expect_demangled("_ZN4yjit4core8gen_stub17h0123456789abcdefE", "yjit::core::gen_stub");
	expect_demangled("_RNvNtCs1234_4zjit7codegen7gen_new", "zjit::codegen::gen_new");
	expect_demangled("_R?", "_R?");
	expect_demangled("i", "i");
	expect_demangled("_Z?", "_Z?");
	for (const char *c = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *c; c++)
		end += sprintf(end, "S_IS%c_S%c_E", *c, *c);
	expect_demangled(bomb, bomb);
}

UNIT_MAIN(a_growing_dump_gives_each_record_once_it_is_whole, a_garbled_record_costs_only_itself,
	  no_dump_crashes_the_readers, no_map_crashes_the_readers,
	  lookups_equal_a_scan_of_all_events, names_are_demangled_unless_they_would_explode)
