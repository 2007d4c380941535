/* Writes values in Ruby's Marshal format, version 4.8. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define MARSHAL_HEADER "\x04\x08"

void marshal_nil(FILE *out);
void marshal_integer(FILE *out, uint64_t value);
void marshal_float(FILE *out, const char *digits);
void marshal_symbol(FILE *out, const char *name);
void marshal_string(FILE *out, const char *utf8);

/* The items follow; for a hash, each key and then its value. */
void marshal_array(FILE *out, size_t items);
void marshal_hash(FILE *out, size_t pairs);
