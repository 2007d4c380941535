/* What BPF sends of a code object, through each adapter's decoders of names and lines. The input is
 * a byte that picks the adapter and four of a frame's offset, then pieces: a byte for the part, a
 * byte for the size, and the contents. FUZZ_VMS lists the VMs' files, with colons between them. */
#include <stddef.h>

#include "capture/names.h"
#include "tests/fuzz/input.h"
#include "vm/choice.h"

#define ID (CODE_ID_BIT | 1)
#define HEAD 5

static const struct request requests[] = {
	{ .command = COMMAND_STACKS, .source = SOURCE_SAMPLE },
	{ .command = COMMAND_EXITS, .source = SOURCE_UPROBE },
	{ .command = COMMAND_CALLS, .source = SOURCE_USDT },
};

static VEC(struct choice *) choices;

static void add_choices(const char *path)
{
	static struct builds builds;
	static VEC(struct target *) targets;
	struct target *target = xcalloc(1, sizeof(*target));
	struct error err;

	vec_push(&targets, target);
	if (target_from_file(target, path, &err))
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		struct choice *choice = xcalloc(1, sizeof(*choice));

		if (choice_make(choice, &builds, target, &requests[i], &err) == FIT_SERVED)
			vec_push(&choices, choice);
		else
			free(choice);
	}
}

static void make_choices(void)
{
	char *all = xstrdup(getenv("FUZZ_VMS")), *rest = all, *path;

	while ((path = strsep(&rest, ":")))
		add_choices(path);
	free(all);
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

	if (!choices.count)
		make_choices();
	if (size < HEAD || !choices.count)
		return 0;
	names.instance = &choices.items[bytes[0] % choices.count]->instance;
	memcpy(&frame.offset, bytes + 1, HEAD - 1);
	send_code(&names, bytes + HEAD, size - HEAD);
	require_sound_frame(names_frame(&names, frame, 0));
	names_free(&names);
	symbols_free(&symbols);
	return 0;
}
