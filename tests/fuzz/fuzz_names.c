/* What BPF sends of a code object, through each adapter's decoders of names and lines. The input is
 * a byte that picks the adapter and four of a frame's offset, then pieces: a byte for the part, a
 * byte for the size, and the contents. */
#include <stddef.h>

#include "capture/names.h"
#include "tests/fuzz/input.h"
#include "vm/cpython/cpython.h"
#include "vm/hotspot/names.h"
#include "vm/ruby/ruby.h"
#include "vm/v8/names.h"

#define ID (CODE_ID_BIT | 1)
#define HEAD 5

/* The decoders of PHP and of USDT are private, so those two plans are made for a real PHP. */
static const struct request requests[] = {
	{ .command = COMMAND_STACKS, .source = SOURCE_SAMPLE },
	{ .command = COMMAND_CALLS, .source = SOURCE_USDT },
};

static const struct {
	__typeof__(cpython_describe) *describe;
	__typeof__(cpython_line) *line;
} decoders[] = {
	{ NULL, NULL },		  { cpython_describe, cpython_line }, { ruby_describe, ruby_line },
	{ v8_describe, v8_line }, { hotspot_describe, hotspot_line },
};

static VEC(struct plan) plans;

static void make_plans(void)
{
	static struct target php;
	struct error err;
	struct plan plan;
	int code = target_from_file(&php, "/usr/bin/php", &err);

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		if (code || plan_make(&plan, &php, &requests[i], &err)) {
			error_print(&err);
			abort();
		}
		vec_push(&plans, plan);
	}
	for (size_t i = 0; i < ARRAY_SIZE(decoders); i++)
		vec_push(&plans, (struct plan){ .vm = plan.vm,
						.source = SOURCE_SAMPLE,
						.describe = decoders[i].describe,
						.line = decoders[i].line });
}

static void send_code(struct names *names, const uint8_t *bytes, size_t size)
{
	static struct piece_record piece = { .kind = RECORD_PIECE, .id = ID };
	const struct code_record code = { .kind = RECORD_CODE, .id = ID };
	uint32_t sent[CODE_PARTS] = { 0 };

	for (size_t at = 0; at + 2 <= size && bytes[at + 1] <= size - at - 2;
	     at += 2 + piece.size) {
		piece.part = bytes[at] % CODE_PARTS;
		piece.size = bytes[at + 1];
		piece.offset = sent[piece.part];
		sent[piece.part] += piece.size;
		memcpy(piece.bytes, bytes + at + 2, piece.size);
		names_record(names, &piece, offsetof(struct piece_record, bytes) + piece.size);
	}
	names_record(names, &code, sizeof(code));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct symbols symbols = { 0 };
	struct names names = { .symbols = &symbols };
	struct raw_frame frame = { .code = ID };

	if (!plans.count)
		make_plans();
	if (size < HEAD)
		return 0;
	names.plan = &plans.items[bytes[0] % plans.count];
	memcpy(&frame.offset, bytes + 1, HEAD - 1);
	send_code(&names, bytes + HEAD, size - HEAD);
	require_sound_frame(names_frame(&names, frame, 0));
	names_free(&names);
	symbols_free(&symbols);
	return 0;
}
