/* The part of a process's memory that a snapshot holds: the lines that were read. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/mem.h"

#define LINE_BYTES 64

struct line {
	uint64_t address;
	uint8_t bytes[LINE_BYTES];
};

/* Zeroed is empty. */
struct memory {
	VEC(struct line) lines; /* by address */
	/* While a snapshot is being saved: fills in the bytes of a line that is not there yet. */
	bool (*fetch)(void *context, struct line *line);
	void *context;
};

bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size);

/* An object with a member for each run of lines: its address, and its bytes. */
json_object *memory_to_json(const struct memory *memory);
void memory_from_json(struct memory *memory, json_object *runs);

/* Bytes as hexadecimal text, less the zeros at their end. Decoding fills those in again. */
json_object *bytes_to_json(const void *bytes, size_t size);
void bytes_from_json(void *bytes, size_t size, json_object *text);
