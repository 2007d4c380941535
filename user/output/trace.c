#include "output/trace.h"

#include <strings.h>

#include "base/text.h"
#include "output/outfile.h"

const struct gap_words gap_words[GAP_CAUSES] = {
	[GAP_RING_FULL] = { "ring_full", "lost; vmscope fell behind" },
	[GAP_SLOW_READER] = { "slow_reader", "lost; the output was too slow" },
	[GAP_NOT_SHOWN] = { "not_shown", "not shown" },
	[GAP_BUDGET] = { "budget", "not traced, to stay under the overhead budget" },
	[GAP_UNREAD] = { "batch_missed", "a batch of events could not be read" },
	[GAP_KILLED] = { "killed", "the target died; up to 1024 events may be missing" },
};

/* Perfetto is first, since one of its extensions ends as JSON's does. */
static const struct trace_format *const formats[] = { &trace_perfetto, &trace_json, &trace_text };

static bool has_extension(const struct trace_format *format, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(format->extensions) && format->extensions[i]; i++)
		if (outfile_has_extension(path, format->extensions[i]))
			return true;
	return false;
}

const struct trace_format *trace_format_choose(const char *name, const char *path,
					       struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (name ? !strcasecmp(name, formats[i]->name) : has_extension(formats[i], path))
			return formats[i];
	if (!name)
		return &trace_text;
	error_set(err, "there is no format '%s' for `trace`", name);
	error_hint(err, "for `trace`, --format takes text, json or perfetto");
	return NULL;
}

size_t page_spelled(struct trace_page *page, const void *key,
		    void (*spell)(struct json *json, const void *key))
{
	struct spelling *slot =
		&page->spellings[((uintptr_t)key * 0x9e3779b97f4a7c15ULL >> 40) % SPELLING_SLOTS];
	struct buffer *text = &page->json.text;
	size_t start = text->count;

	if (slot->key == key && slot->text) {
		buffer_bytes(text, slot->text, slot->size);
		return slot->size;
	}
	spell(&page->json, key);
	free(slot->text);
	*slot = (struct spelling){ key, xmemdup(text->items + start, text->count - start),
				   text->count - start };
	return slot->size;
}

char *value_text(const struct step_value *value)
{
	char *text = text_from_bytes(value->bytes, value->size), *marked;

	if (!value->cut)
		return text;
	marked = xasprintf("%s...", text);
	free(text);
	return marked;
}

void page_free(struct trace_page *page)
{
	for (size_t i = 0; i < SPELLING_SLOTS; i++)
		free(page->spellings[i].text);
	free(page->json.text.items);
}
