/* The flight recorder's files: it writes them on request or in a storm, and deletes the oldest. */
#pragma once

#include "serve/target.h"

/* Makes the folder if need be, and fails if nothing can be written there. */
int dumps_prepare(const struct serve_options *options, struct error *err);

/* Writes a recording for each command that has a history, and their paths to `listing` unless that
 * is NULL. A failure is logged too. */
int dumps_write(struct served *served, FILE *listing, struct error *err);

/* Does that once exits have passed the threshold, and then at most once in the time that is kept.
 */
void dumps_watch(struct served *served, uint64_t now);
