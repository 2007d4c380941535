#include "jit/listing.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "jit/demangle.h"
#include "output/json.h"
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

/* Writes `before`, then a VM's bytes as a JSON string or as printable text. */
static void put_bytes(struct listing *listing, const char *before, const char *bytes, size_t size)
{
	char *text = bytes ? text_from_bytes(bytes, size) : NULL;

	if (listing->json) {
		put_json_text(listing->out, before, text);
	} else {
		fputs(before, listing->out);
		put_printable(listing->out, text ?: "?");
	}
	free(text);
}

static void put_text(struct listing *listing, const char *before, const char *text)
{
	put_bytes(listing, before, text, text ? strlen(text) : 0);
}

static void put_field(FILE *out, const char *key, uint64_t value, bool known)
{
	fprintf(out, known ? ", \"%s\": %" PRIu64 : ", \"%s\": null", key, value);
}

static void begin_row(struct listing *listing)
{
	fputs(listing->bare ? "{" : listing->rows++ ? ",\n  {" : "\n  {", listing->out);
}

static void end_row(struct listing *listing)
{
	fputs(listing->bare ? "}\n" : "}", listing->out);
}

void listing_begin(struct listing *listing, const struct jit_reader *reader, const uint64_t *counts,
		   char *const *warnings, size_t warning_count)
{
	bool dump = reader->format == JIT_DUMP;
	FILE *out = listing->out;

	if (!listing->json)
		return;
	fprintf(out, "{\"format\": %d, \"command\": \"jitdump\"", RECORDING_FORMAT);
	put_text(listing, ", \"file\": ", reader->name);
	put_text(listing, ", \"kind\": ", dump ? "jitdump" : "perf_map");
	put_field(out, "pid", reader->pid, dump);
	put_text(listing, ", \"clock\": ", !dump ? NULL : reader->tsc ? "tsc" : "monotonic");
	put_field(out, "lost", counts[JIT_GARBLED] + counts[JIT_BAD_SIZE], true);
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		fprintf(out, "%s\"%s\": %" PRIu64, kind ? ", " : ",\n \"counts\": {",
			kinds[kind].key, counts[kind]);
	fputs("},\n \"warnings\": [", out);
	for (size_t i = 0; i < warning_count; i++)
		put_text(listing, i ? ", " : "", warnings[i]);
	fputs("],\n \"jitdump\": [", out);
}

void listing_end(struct listing *listing)
{
	if (listing->json)
		fputs("]}\n", listing->out);
}

static void put_json_lines(struct listing *listing)
{
	fputs(", \"lines\": [", listing->out);
	vec_each(entry, &listing->lines.entries) {
		fprintf(listing->out, "%s{\"address\": %" PRIu64,
			entry == listing->lines.entries.items ? "" : ", ", entry->address);
		put_text(listing, ", \"file\": ", entry->file);
		fprintf(listing->out, ", \"line\": %u, \"column\": %u}", entry->line,
			entry->column);
	}
	fputc(']', listing->out);
}

static void put_json_record(struct listing *listing, const struct jit_record *record, bool dump)
{
	FILE *out = listing->out;

	begin_row(listing);
	fprintf(out, "\"type\": \"%s\"", kinds[record->kind].key);
	put_field(out, "file_offset", record->offset, true);
	put_field(out, "timestamp", record->time, dump);
	if (record->kind == JIT_LOAD || record->kind == JIT_MOVE) {
		put_field(out, "index", record->index, true);
		put_field(out, "pid", record->pid, dump);
		put_field(out, "tid", record->tid, dump);
		put_field(out, "address", record->address, true);
		put_field(out, "size", record->size, true);
	}
	if (record->kind == JIT_LOAD) {
		put_bytes(listing, ", \"name\": ", record->text, record->text_size);
	} else if (record->kind == JIT_MOVE) {
		put_field(out, "old_address", record->old_address, true);
	} else if (record->kind == JIT_DEBUG_INFO) {
		put_field(out, "address", record->address, true);
		put_json_lines(listing);
	} else if (record->kind == JIT_UNKNOWN) {
		put_field(out, "id", record->type, true);
	}
	end_row(listing);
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

	put_text(listing, before, plain);
	free(plain);
}

void listing_symbol(struct listing *listing, uint64_t address, const struct native_symbol *symbol)
{
	FILE *out = listing->out;

	if (listing->json) {
		begin_row(listing);
		put_demangled(listing, "\"name\": ", symbol->name);
		put_field(out, "address", address, true);
		put_field(out, "offset", symbol->offset, true);
		put_text(listing, ", \"file\": ", symbol->file);
		put_field(out, "line", symbol->line, symbol->line);
		end_row(listing);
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
			begin_row(listing);
			put_demangled(listing, "\"name\": ", total->name);
			put_field(out, "size", total->size, true);
			put_field(out, "count", total->count, true);
			end_row(listing);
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
