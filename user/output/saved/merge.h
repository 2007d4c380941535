/* Adds saved recordings up, and says what makes the sum less true than its parts. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

/* Fails unless the two hold the same kind of count. `verb` is "merge" or "compare". */
int recordings_match(const struct recording *rec, const char *path, const struct recording *other,
		     const char *other_path, const char *verb, struct error *err);

/* Adds `from`, which may be changed. `same_file` says that they are parts of one series. */
int recordings_merge(struct recording *into, const char *into_path, struct recording *from,
		     const char *from_path, bool same_file, struct error *err);

/* Once all is added: a sum that stopped at its largest value is not exact. */
void recording_check_sums(struct recording *rec);
