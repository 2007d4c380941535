/* The fields of arm64's instructions. Only files in a folder named arch/ include this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define INSN_BYTES 4
#define ARM64_FRAME 29
#define ARM64_LINK 30
#define ARM64_SP 31 /* in most fields that number is the zero register */

static inline uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1U << count) - 1);
}

static inline int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
	int64_t sign = 1L << (count - 1);

	return ((int64_t)bits(word, low, count) ^ sign) - sign;
}

static inline bool matches(uint32_t word, uint32_t mask, uint32_t pattern)
{
	return (word & mask) == pattern;
}

#define IS_ADRP(word) matches(word, 0x9f000000, 0x90000000)
#define IS_LITERAL_LOAD(word) matches(word, 0x3b000000, 0x18000000)

struct binary;
struct decoder;
struct insn;

void arm64_translate(uint32_t word, uint64_t address, struct insn *insn);

/* The instruction at an address, as 0 if there is none. It leaves decode()'s result alone. */
uint32_t decoder_word(struct decoder *decoder, uint64_t address);
const struct binary *decoder_binary(const struct decoder *decoder);
