/* uthash, and the two things that it lacks. */
#pragma once

#include "base/mem.h"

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
