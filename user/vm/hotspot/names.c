#include "vm/hotspot/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "bpf/vm/hotspot/abi.h"

#define LONG_STEP 0xff
#define LAMBDA "$$Lambda"

static const struct hotspot_config *config_of(const struct instance *instance)
{
	return instance->plan->config;
}

/* To be freed; NULL if it was not sent. */
static char *symbol_text(const struct instance *instance, const struct raw_code *code,
			 enum hotspot_part part)
{
	const struct hotspot_layout *layout = &config_of(instance)->layout;
	size_t body = layout->symbol_body - layout->symbol_length;
	const char *bytes = code->parts[part].bytes;
	uint16_t length;

	if (!bytes || body < sizeof(length) || code->parts[part].size < body)
		return NULL;
	memcpy(&length, bytes, sizeof(length));
	return xasprintf("%.*s", length, bytes + body);
}

static void dot_slashes(char *name)
{
	while ((name = strchr(name, '/')))
		*name = '.';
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

/* Prints the type at `at`, and returns where the next one starts. */
static const char *print_type(FILE *out, const char *at)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const primitives[] = { "byte", "char", "double", "float",
						  "int",  "long", "short",  "boolean" };
	size_t dimensions = strspn(at, "["), length;
	const char *letter;

	at += dimensions;
	letter = *at ? strchr(letters, *at) : NULL;
	length = letter ? 1 : strcspn(at, ";");
	if (letter)
		fputs(primitives[letter - letters], out);
	else if (length)
		fwrite(at + 1, 1, length - 1, out);
	while (dimensions--)
		fputs("[]", out);
	return at + length + (!letter && at[length]);
}

char *hotspot_parameters(const char *descriptor)
{
	const char *first = descriptor + (*descriptor == '(');
	size_t size;
	char *text;
	FILE *out = xmemstream(&text, &size);

	fputc('(', out);
	for (const char *at = first; *at && *at != ')'; at = print_type(out, at))
		fputs(at == first ? "" : ", ", out);
	fputc(')', out);
	fclose(out);
	dot_slashes(text);
	return text;
}

const struct frame *hotspot_describe(struct instance *instance, const struct raw_code *code,
				     struct symbols *symbols)
{
	char *class = symbol_text(instance, code, HOTSPOT_PART_CLASS);
	char *method = symbol_text(instance, code, HOTSPOT_PART_NAME);
	char *file = symbol_text(instance, code, HOTSPOT_PART_FILE);
	char *descriptor = symbol_text(instance, code, HOTSPOT_PART_SIGNATURE);
	char *parameters = descriptor ? hotspot_parameters(descriptor) : NULL;
	char *name = xasprintf("%s.%s", class ?: "?", method ?: "?");
	const struct frame *frame;

	if (!class || !method)
		instance_warn(instance, "Some names could not be read, and are shown as \"?\".");
	hotspot_drop_serials(name);
	dot_slashes(name);
	frame = symbols_frame(symbols, (struct frame){ .name = name,
						       .file = file,
						       .line = hotspot_line(instance, code, 0),
						       .variant = parameters });
	free(class);
	free(method);
	free(file);
	free(descriptor);
	free(parameters);
	free(name);
	return frame;
}

struct stream {
	const uint8_t *at, *end;
	uint32_t bias;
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
		sum += (byte - stream->bias) << 6 * i;
	}
	return sum >> 1 ^ -(sum & 1);
}

/* The table is steps of index and line, in no particular order. Most fit in one byte. */
uint32_t hotspot_line(struct instance *instance, const struct raw_code *code, uint32_t index)
{
	const uint8_t *table = (const uint8_t *)code->parts[HOTSPOT_PART_LINES].bytes;
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
	struct stream stream;

	if (!table || index == HOTSPOT_NO_INDEX)
		return 0;
	stream = (struct stream){ table, table + code->parts[HOTSPOT_PART_LINES].size,
				  config_of(instance)->number_bias };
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
