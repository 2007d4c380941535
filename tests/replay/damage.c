/* Damages a scene in the ways that a VM that is caught in mid-change, or one that lies, would. */
#include <string.h>

#include "tests/replay/scene.h"

#define LINE_WORDS (LINE_BYTES / sizeof(uint64_t))
#define SAVED_WORDS (sizeof(struct pt_regs) / sizeof(uint64_t))

struct damage {
	uint8_t kind, byte;
	uint8_t place[3], other[3];
};

_Static_assert(sizeof(struct damage) == DAMAGE_BYTES, "one for each DAMAGE_BYTES");

static size_t number_of(const uint8_t bytes[3])
{
	return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

/* The words of memory come first, and then the registers. */
static uint64_t *word_at(struct scene *scene, size_t number)
{
	size_t words = scene->memory.lines.count * LINE_WORDS;

	number %= words + SAVED_WORDS;
	if (number >= words)
		return (uint64_t *)&scene->hit.regs + (number - words);
	return (uint64_t *)scene->memory.lines.items[number / LINE_WORDS].bytes +
	       number % LINE_WORDS;
}

static void apply(struct scene *scene, const struct damage *damage)
{
	size_t other = number_of(damage->other), count = scene->memory.lines.count;
	uint64_t *word = word_at(scene, number_of(damage->place));
	struct line *line = &scene->memory.lines.items[other / LINE_WORDS % count];

	switch (damage->kind % 8) {
	case 0:
		*word = 0;
		break;
	case 1: /* an extreme size or count, of any width */
		*word |= ~0ULL >> damage->byte % 64;
		break;
	case 2:
		((uint8_t *)word)[other % sizeof(*word)] = damage->byte;
		break;
	case 3:
		*word += (int8_t)damage->byte;
		break;
	case 4: /* a pointer to memory that can be read */
		*word = line->address + other % LINE_WORDS * sizeof(*word);
		break;
	case 5: /* a sound value in the wrong place, which is what makes circles */
		*word = *word_at(scene, other);
		break;
	case 6:
		*word ^= 1ULL << damage->byte % 64;
		break;
	default: /* memory that is gone */
		memmove(line, line + 1,
			(scene->memory.lines.items + count - line - 1) * sizeof(*line));
		scene->memory.lines.count--;
	}
}

void replay_damaged(json_object *saved, const uint8_t *bytes, size_t size)
{
	struct replay replay;
	struct damage damage;
	json_object *result;

	replay_open(&replay, saved, replay_table(saved));
	for (size_t at = 0; at + DAMAGE_BYTES <= size && replay.scene.memory.lines.count;
	     at += DAMAGE_BYTES) {
		memcpy(&damage, bytes + at, DAMAGE_BYTES);
		apply(&replay.scene, &damage);
	}
	result = scene_run(&replay.scene);
	if (mbstowcs(NULL, json_object_to_json_string(result), 0) == (size_t)-1 ||
	    (!replay.scene.hit.cookie && !json_object_object_length(result)))
		abort();
	json_object_put(result);
	replay_close(&replay);
}
