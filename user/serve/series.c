#include "serve/series.h"

#include "base/text.h"
#include "model/rows.h"

#define MAX_LABEL_BYTES 200

/* Control characters are spelt out first, so a value is as safe in a terminal as in Prometheus. */
static void put_value(FILE *out, const char *value)
{
	char *text = text_printable(value ?: "");

	for (size_t i = 0; text[i] && (i < MAX_LABEL_BYTES || (text[i] & 0xc0) == 0x80); i++) {
		if (text[i] == '"' || text[i] == '\\')
			fputc('\\', out);
		fputc(text[i], out);
	}
	free(text);
}

char *spell_labels(const struct label *labels)
{
	char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	for (; labels->name; labels++) {
		fprintf(out, ",%s=\"", labels->name);
		put_value(out, labels->value);
		fputc('"', out);
	}
	xmemstream_close(out);
	return text;
}

struct series *series_find(struct series *table, const char *labels)
{
	struct series *series;

	HASH_FIND_STR(table, labels, series);
	return series;
}

struct series *series_get(struct series **table, const char *labels)
{
	struct series *series = series_find(*table, labels);
	size_t length = strlen(labels);

	if (!series) {
		series = xcalloc(1, sizeof(*series) + length + 1);
		memcpy(series->labels, labels, length + 1);
		HASH_ADD_KEYPTR(hh, *table, series->labels, length, series);
	}
	series->is_retired = false;
	return series;
}

void series_add(struct series **table, const char *labels, uint64_t amount)
{
	struct series *series = series_get(table, labels);

	series->value = add_saturating(series->value, amount);
}

void series_retire(struct series **table, const char *labels, const char *heir, size_t most)
{
	struct series *series = series_get(table, labels), *oldest = NULL;
	size_t retired = 0;

	series_add(table, heir, series->value - series->written);
	series->value = series->written;
	for (struct series *old = *table; old; old = old->hh.next)
		if (old->is_retired && !retired++)
			oldest = old;
	series->is_retired = true;
	if (!oldest || retired < most)
		return;
	HASH_DEL(*table, oldest);
	free(oldest);
}
