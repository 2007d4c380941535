/* `--reason`: keeps the side exits of one reason or opcode. */
#pragma once

#include "model/recording.h"

/* Zeroed but for `wanted` has left nothing out yet. */
struct exit_filter {
	const char *wanted; /* NULL keeps all */
	struct rows hidden; /* by reason, or by opcode where there is none */
};

/* What is left out counts as a cut. */
void exit_filter_apply(struct exit_filter *filter, struct recording *rec);

/* If nothing is left in `total`, adds a warning that says what there was to choose from. */
void exit_filter_explain(const struct exit_filter *filter, struct recording *total);

void exit_filter_free(struct exit_filter *filter);
