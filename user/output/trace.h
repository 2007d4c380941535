/* The formats of `trace`. Tens of millions of steps a second may come, so a format appends to a
 * buffer, and spells each name once. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "model/recording.h"
#include "model/timeline.h"

#define SPELLING_SLOTS 4096
#define KEPT_LINES 1024

struct spelling {
	const void *key;
	char *text;
	size_t size;
};

struct kept_line {
	const struct frame *function;
	uint64_t facts; /* all else that the line depends on; 0 in an empty one */
	uint8_t size;
	char text[175];
};

struct open_slices;

/* Zeroed is empty. */
struct trace_page {
	struct json json; /* a format that is not JSON uses its `text` alone */
	struct spelling spellings[SPELLING_SLOTS];
	struct kept_line lines[KEPT_LINES]; /* text */
	uint64_t events;		    /* steps so far, without the gaps */
	uint64_t thread;		    /* text: that of the latest step */
	struct open_slices *slices;	    /* perfetto */
};

struct trace_format {
	const char *name;
	const char *extensions[4];
	void (*begin)(struct trace_page *page); /* or NULL */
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

/* Appends what `spell` appended the last time for this interned frame or text, and returns its
 * size. A format must always spell the same key with the same function, and in a like place. */
size_t page_spelled(struct trace_page *page, const void *key,
		    void (*spell)(struct json *json, const void *key));

/* Valid UTF-8, with "..." where it was cut. To be freed. */
char *value_text(const struct step_value *value);
