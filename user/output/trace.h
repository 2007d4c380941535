/* The formats of `trace`. Tens of millions of steps a second may come, so a format appends to a
 * buffer, and spells each name once. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "model/recording.h"
#include "model/timeline.h"

#define SPELLING_SLOTS 4096

struct spelling {
	const void *key;
	char *text;
	size_t size;
};

struct open_slices;

/* Zeroed is empty. */
struct trace_page {
	VEC(char) bytes;
	struct spelling spellings[SPELLING_SLOTS];
	uint64_t events;	    /* steps so far, without the gaps */
	uint64_t thread;	    /* text: that of the latest step */
	struct open_slices *slices; /* perfetto */
};

struct trace_format {
	const char *name;
	const char *extensions[4];
	const char *opening; /* or NULL */
	void (*step)(struct trace_page *page, const struct step *step,
		     const struct step_value *values);
	void (*end)(struct trace_page *page, const struct recording *rec); /* or NULL */
};

extern const struct trace_format trace_text, trace_json, trace_perfetto;

/* As format_choose() does for reports. */
const struct trace_format *trace_format_choose(const char *name, const char *path,
					       struct error *err);

void page_free(struct trace_page *page);

/* What follows is for the formats. */

struct gap_words {
	const char *name, *sentence;
};

extern const struct gap_words gap_words[GAP_CAUSES];

static inline void page_bytes(struct trace_page *page, const char *bytes, size_t size)
{
	if (page->bytes.count + size >= page->bytes.capacity)
		page->bytes.items = vec_reserve(page->bytes.items, &page->bytes.capacity,
						page->bytes.count + size + 1, 1);
	memcpy(page->bytes.items + page->bytes.count, bytes, size);
	page->bytes.count += size;
}

static inline void page_text(struct trace_page *page, const char *text)
{
	page_bytes(page, text, strlen(text));
}

/* With leading zeros up to `least` digits. printf() would take most of a step's time. */
static inline void page_number(struct trace_page *page, uint64_t number, unsigned base, int least)
{
	char digits[20], *end = digits + sizeof(digits), *start = end;

	do
		*--start = "0123456789abcdef"[number % base];
	while ((number /= base) || end - start < least);
	page_bytes(page, start, end - start);
}

/* Appends what `spell` makes of an interned frame or text, and returns its size. A format must
 * always spell the same key with the same function, whose result is freed. */
size_t page_spelled(struct trace_page *page, const void *key, char *(*spell)(const void *key));

/* Valid UTF-8, with "..." where it was cut. To be freed. */
char *value_text(const struct step_value *value);

/* For both JSON formats: a text as a JSON string, an opcode's values as a list, and the members
 * that describe a side exit, a gap and the whole trace. */
char *spell_json(const void *text);
void page_json_values(struct trace_page *page, const struct step *step,
		      const struct step_value *values);
void page_json_side_exit(struct trace_page *page, const struct step *step);
void page_json_gap(struct trace_page *page, const struct step *step);
void page_json_summary(struct trace_page *page, const struct recording *rec);
