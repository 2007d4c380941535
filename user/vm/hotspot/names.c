#include "vm/hotspot/names.h"

#include <ctype.h>
#include <string.h>

#include "bpf/vm/hotspot/abi.h"

#define LONG_STEP 0xff
#define LAMBDA "$$Lambda"

/* To be freed; NULL if it was not sent. */
static char *symbol_text(const struct raw_code *code, enum hotspot_part part)
{
	const char *bytes = code->parts[part].bytes;
	uint16_t length;

	if (!bytes || code->parts[part].size < sizeof(length))
		return NULL;
	memcpy(&length, bytes, sizeof(length));
	return xasprintf("%.*s", length, bytes + sizeof(length));
}

/* The length of the serial number at `at`, or 0. A hidden class has its address after a plus inside
 * the VM, and after a slash in Java. */
static size_t serial_length(const char *at, bool after_lambda)
{
	if ((*at == '+' || *at == '/') && at[1] == '0' && at[2] == 'x')
		return 3 + strspn(at + 3, "0123456789abcdef");
	if (*at == '$' && after_lambda && isdigit((unsigned char)at[1]))
		return 1 + strspn(at + 1, "0123456789");
	return 0;
}

void hotspot_drop_serials(char *name)
{
	const size_t lambda = strlen(LAMBDA);
	char *to = name;

	for (const char *at = name; *at;) {
		size_t length = serial_length(at, to >= name + lambda &&
							  !memcmp(to - lambda, LAMBDA, lambda));

		if (length)
			at += length;
		else
			*to++ = *at++;
	}
	*to = '\0';
}

const struct frame *hotspot_describe(struct plan *plan, const struct raw_code *code,
				     const struct process *proc, struct symbols *symbols)
{
	char *class, *method, *file, *name;
	const struct frame *frame;

	(void)proc;
	if (code->parts[HOTSPOT_PART_OPCODE].bytes)
		return symbols_frame(
			symbols, (struct frame){ .name = code->parts[HOTSPOT_PART_OPCODE].bytes });
	class = symbol_text(code, HOTSPOT_PART_CLASS);
	method = symbol_text(code, HOTSPOT_PART_NAME);
	file = symbol_text(code, HOTSPOT_PART_FILE);
	if (!class || !method)
		plan_warn(plan, "Some names could not be read, and are shown as \"?\".");
	name = xasprintf("%s.%s", class ?: "?", method ?: "?");
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	frame = symbols_frame(symbols, (struct frame){ .name = name, .file = file });
	free(class);
	free(method);
	free(file);
	free(name);
	return frame;
}

struct stream {
	const uint8_t *at, *end;
};

/* 0, which ends a table, once the bytes run out. */
static uint8_t next_byte(struct stream *stream)
{
	return stream->at < stream->end ? *stream->at++ : 0;
}

/* The sign is in the lowest bit. The result is meant to be added modulo 2^32. */
static uint32_t next_signed(struct stream *stream)
{
	uint32_t sum = 0, byte = HOTSPOT_MORE;

	for (int i = 0; i < HOTSPOT_NUMBER_BYTES && byte >= HOTSPOT_MORE; i++) {
		byte = next_byte(stream);
		sum += byte << 6 * i;
	}
	return sum >> 1 ^ -(sum & 1);
}

/* The table is steps of index and line, in no particular order. Most fit in one byte. */
uint32_t hotspot_line(struct plan *plan, const struct raw_code *code, uint32_t index)
{
	const uint8_t *table = (const uint8_t *)code->parts[HOTSPOT_PART_LINES].bytes;
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
	struct stream stream;

	(void)plan;
	if (!table)
		return 0;
	stream = (struct stream){ table, table + code->parts[HOTSPOT_PART_LINES].size };
	for (uint8_t step; (step = next_byte(&stream));) {
		start += step == LONG_STEP ? next_signed(&stream) : step >> 3U;
		line += step == LONG_STEP ? next_signed(&stream) : step & 7U;
		if (start == index)
			return line;
		if (start < index && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return best_line;
}
