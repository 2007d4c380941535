#include "jit/listing.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "jit/demangle.h"
#include "output/formats/json.h"
#include "output/words.h"

struct code_total {
	UT_hash_handle hh;
	uint64_t count, size;
	char name[];
};

static const struct {
	const char *key, *title;
} kinds[] = {
	[JIT_LOAD] = { "load", "LOAD" },
	[JIT_MOVE] = { "move", "MOVE" },
	[JIT_DEBUG_INFO] = { "debug_info", "DEBUG INFO" },
	[JIT_CLOSE] = { "close", "CLOSE" },
	[JIT_UNWINDING_INFO] = { "unwinding_info", "UNWINDING INFO" },
	[JIT_UNKNOWN] = { "unknown", NULL },
};

/* Writes `before`, then a VM's bytes as printable text. */
static void put_bytes(struct listing *listing, const char *before, const char *bytes, size_t size)
{
	char *text = bytes ? text_from_bytes(bytes, size) : NULL;

	fputs(before, listing->out);
	put_printable(listing->out, text ?: "?");
	free(text);
}

static void put_text(struct listing *listing, const char *before, const char *text)
{
	put_bytes(listing, before, text, text ? strlen(text) : 0);
}

static void put_member(struct json *json, const char *key, const char *text)
{
	json_bytes(json, key, text, text ? strlen(text) : 0);
}

static struct json *open_row(struct listing *listing)
{
	listing->document.out = listing->out;
	json_break(&listing->document);
	json_open(&listing->document, NULL, '{');
	return &listing->document;
}

void listing_begin(struct listing *listing, const struct jit_reader *reader, const uint64_t *counts,
		   char *const *warnings, size_t warning_count)
{
	bool dump = reader->format == JIT_DUMP;
	struct json *json;

	if (!listing->json)
		return;
	json = open_row(listing);
	json_whole(json, "format", RECORDING_FORMAT);
	json_text(json, "command", "jitdump");
	put_member(json, "file", reader->name);
	json_text(json, "kind", dump ? "jitdump" : "perf_map");
	json_whole_or_null(json, "pid", reader->pid, dump);
	json_text(json, "clock", !dump ? NULL : reader->tsc ? "tsc" : "monotonic");
	json_whole(json, "lost", counts[JIT_GARBLED] + counts[JIT_BAD_SIZE]);
	json_break(json);
	json_open(json, "counts", '{');
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		json_whole(json, kinds[kind].key, counts[kind]);
	json_close(json, '}');
	json_break(json);
	json_open(json, "warnings", '[');
	for (size_t i = 0; i < warning_count; i++)
		put_member(json, NULL, warnings[i]);
	json_close(json, ']');
	json_break(json);
	json_open(json, "jitdump", '[');
}

void listing_end(struct listing *listing)
{
	if (!listing->json)
		return;
	json_close(&listing->document, ']');
	json_close(&listing->document, '}');
}

static void put_json_lines(struct json *json, const struct jit_lines *lines)
{
	json_open(json, "lines", '[');
	vec_each(entry, &lines->entries) {
		json_open(json, NULL, '{');
		json_whole(json, "address", entry->address);
		put_member(json, "file", entry->file);
		json_whole(json, "line", entry->line);
		json_whole(json, "column", entry->column);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_json_record(struct listing *listing, const struct jit_record *record, bool dump)
{
	struct json *json = open_row(listing);

	json_text(json, "type", kinds[record->kind].key);
	json_whole(json, "file_offset", record->offset);
	json_whole_or_null(json, "timestamp", record->time, dump);
	if (record->kind == JIT_LOAD || record->kind == JIT_MOVE) {
		json_whole(json, "index", record->index);
		json_whole_or_null(json, "pid", record->pid, dump);
		json_whole_or_null(json, "tid", record->tid, dump);
		json_whole(json, "address", record->address);
		json_whole(json, "size", record->size);
	}
	if (record->kind == JIT_LOAD) {
		json_bytes(json, "name", record->text, record->text_size);
	} else if (record->kind == JIT_MOVE) {
		json_whole(json, "old_address", record->old_address);
	} else if (record->kind == JIT_DEBUG_INFO) {
		json_whole(json, "address", record->address);
		put_json_lines(json, &listing->lines);
	} else if (record->kind == JIT_UNKNOWN) {
		json_whole(json, "id", record->type);
	}
	json_close(json, '}');
}

static void put_text_record(struct listing *listing, const struct jit_record *record)
{
	FILE *out = listing->out;

	fprintf(out, "%016" PRIu64 " ", record->time);
	if (record->kind == JIT_UNKNOWN)
		fprintf(out, "<unknown type %u>", record->type);
	else
		fputs(kinds[record->kind].title, out);
	if (record->kind == JIT_LOAD || record->kind == JIT_MOVE) {
		fprintf(out, " %" PRIu64 " (pid: %u, tid: %u)\n  address: ", record->index,
			record->pid, record->tid);
		if (record->kind == JIT_MOVE)
			fprintf(out, "0x%" PRIx64 " -> ", record->old_address);
		fprintf(out, "0x%" PRIx64 ", size: 0x%" PRIx64, record->address, record->size);
	}
	if (record->kind == JIT_LOAD) {
		put_bytes(listing, ", name: ", record->text, record->text_size);
	} else if (record->kind == JIT_DEBUG_INFO) {
		fprintf(out, "\n  address: 0x%" PRIx64, record->address);
		vec_each(entry, &listing->lines.entries) {
			fprintf(out, "\n  0x%" PRIx64, entry->address);
			put_text(listing, " ", entry->file);
			fprintf(out, ":%u:%u", entry->line, entry->column);
		}
	}
	fputs("\n\n", out);
}

bool listing_record(struct listing *listing, const struct jit_reader *reader,
		    const struct jit_record *record)
{
	bool whole = record->kind != JIT_DEBUG_INFO ||
		     jit_lines_read(&listing->lines, reader, record->offset);

	if (listing->json)
		put_json_record(listing, record, reader->format == JIT_DUMP);
	else
		put_text_record(listing, record);
	return whole;
}

static void put_demangled(struct listing *listing, const char *before, const char *name)
{
	char *plain = demangle(name);

	if (listing->json)
		put_member(&listing->document, "name", plain);
	else
		put_text(listing, before, plain);
	free(plain);
}

void listing_symbol(struct listing *listing, uint64_t address, const struct native_symbol *symbol)
{
	FILE *out = listing->out;

	if (listing->json) {
		struct json *json = open_row(listing);

		put_demangled(listing, "", symbol->name);
		json_whole(json, "address", address);
		json_whole(json, "offset", symbol->offset);
		put_member(json, "file", symbol->file);
		json_whole_or_null(json, "line", symbol->line, symbol->line);
		json_close(json, '}');
		return;
	}
	put_demangled(listing, "", symbol->name);
	fprintf(out, "+0x%" PRIx64, symbol->offset);
	if (symbol->file || symbol->line) {
		put_text(listing, " at ", symbol->file);
		fprintf(out, ":%u", symbol->line);
	}
	fputc('\n', out);
}

void listing_count(struct listing *listing, const struct jit_record *load)
{
	struct code_total *total;

	HASH_FIND(hh, listing->totals, load->text, load->text_size, total);
	if (!total) {
		total = xcalloc(1, sizeof(*total) + load->text_size + 1);
		memcpy(total->name, load->text, load->text_size);
		HASH_ADD_KEYPTR(hh, listing->totals, total->name, load->text_size, total);
	}
	total->count++;
	if (__builtin_add_overflow(total->size, load->size, &total->size))
		total->size = UINT64_MAX;
}

static int compare_totals(const struct code_total *a, const struct code_total *b)
{
	return (a->size < b->size) - (a->size > b->size) ?: strcmp(a->name, b->name);
}

void listing_totals(struct listing *listing)
{
	FILE *out = listing->out;

	HASH_SORT(listing->totals, compare_totals);
	if (!listing->json)
		fprintf(out, "%12s %9s  %s\n", "bytes", "compiled", "function");
	for (struct code_total *total = listing->totals; total; total = total->hh.next)
		if (listing->json) {
			struct json *json = open_row(listing);

			put_demangled(listing, "", total->name);
			json_whole(json, "size", total->size);
			json_whole(json, "count", total->count);
			json_close(json, '}');
		} else {
			fprintf(out, "%12" PRIu64 " %9" PRIu64, total->size, total->count);
			put_demangled(listing, "  ", total->name);
			fputc('\n', out);
		}
}

void listing_free(struct listing *listing)
{
	jit_lines_free(&listing->lines);
	hash_free(listing->totals, free);
}
