/* uthash, and the one thing that it lacks. */
#pragma once

#include <stdlib.h>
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
