/* uthash, and what it lacks. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/mem.h"

/* A word at a time, since most keys are a few pointers. uthash's own goes a byte at a time. */
static inline uint32_t hash_bytes(const void *bytes, size_t size)
{
	const uint64_t odd = 0x9e3779b97f4a7c15ULL;
	uint64_t hash = size, word;
	const char *at = bytes;

	for (size_t done = 0; done + sizeof(word) < size; done += sizeof(word)) {
		memcpy(&word, at + done, sizeof(word));
		hash = (hash ^ word) * odd;
		hash ^= hash >> 32;
	}
	/* The last word may overlap the one before. */
	if (size >= sizeof(word))
		memcpy(&word, at + size - sizeof(word), sizeof(word));
	else
		for (word = 0; size; size--)
			word = word << 8 | (unsigned char)at[size - 1];
	hash = (hash ^ word) * odd;
	return (hash ^ hash >> 32) * odd >> 32;
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_bytes(key, size))
#define uthash_fatal(message) out_of_memory()
#include <uthash.h>

/* Empties a table whose handle is named `hh`, and passes each entry to `release`. */
#define hash_free(table, release)                          \
	do {                                               \
		__typeof__(table) entry_ = (table), next_; \
		HASH_CLEAR(hh, table);                     \
		for (; entry_; entry_ = next_) {           \
			next_ = entry_->hh.next;           \
			(release)(entry_);                 \
		}                                          \
	} while (0)

/* Keeps the entries for which `keep`, an expression in `entry`, is true, and releases the rest. */
#define hash_filter(table, key, entry, keep, release)                                  \
	do {                                                                           \
		__typeof__(table)(entry) = (table), next_;                             \
		HASH_CLEAR(hh, table);                                                 \
		for (; (entry); (entry) = next_) {                                     \
			next_ = (entry)->hh.next;                                      \
			if (keep)                                                      \
				HASH_ADD(hh, table, key, sizeof((entry)->key), entry); \
			else                                                           \
				(release)(entry);                                      \
		}                                                                      \
	} while (0)
