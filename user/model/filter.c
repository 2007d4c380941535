#include "model/filter.h"

#include <inttypes.h>
#include <strings.h>

#include "base/buffer.h"

#define MOST_NAMED 8

static bool is_wanted(const struct exit_filter *filter, const struct row_key *key)
{
	return (key->reason && !strcasecmp(key->reason, filter->wanted)) ||
	       (key->op && !strcasecmp(key->op, filter->wanted));
}

void exit_filter_apply(struct exit_filter *filter, struct recording *rec)
{
	struct rows all = rec->rows;
	size_t kept = 0;

	if (!filter->wanted)
		return;
	rec->rows = (struct rows){ 0 };
	rows_each(row, &all) {
		struct row_key name = { .reason = row->key.reason,
					.op = row->key.reason ? NULL : row->key.op };

		if (is_wanted(filter, &row->key)) {
			rows_add(&rec->rows, &row->key, row->value);
			continue;
		}
		rows_add(&filter->hidden, &name, row->value);
		recording_cut(rec, "other_reason", row->value.count);
	}
	rows_free(&all);
	vec_each(event, &rec->recent)
		if (is_wanted(filter, &event->key))
			rec->recent.items[kept++] = *event;
	rec->recent.count = kept;
}

void exit_filter_explain(const struct exit_filter *filter, struct recording *total)
{
	const struct row **sorted;
	struct buffer names = { 0 };
	bool reasons = false;

	if (rows_count(&total->rows) || !rows_count(&filter->hidden))
		return;
	sorted = rows_sorted(&filter->hidden);
	for (size_t i = 0; i < rows_count(&filter->hidden) && i < MOST_NAMED; i++) {
		const char *name = sorted[i]->key.reason ?: sorted[i]->key.op;

		reasons |= sorted[i]->key.reason != NULL;
		buffer_text(&names, name && names.count ? ", " : "");
		buffer_text(&names, name ?: "");
	}
	recording_warn(total, "--reason %s hides all %" PRIu64 " side exits that were seen: %s%.*s",
		       filter->wanted, rows_total(&filter->hidden).count,
		       reasons	     ? "their commonest reasons are "
		       : names.count ? "this VM gives no reasons, but --reason also takes an "
				       "opcode, such as "
				     : "this VM gives no reasons or opcodes, so leave it out",
		       (int)names.count, names.items);
	free(names.items);
	free(sorted);
}

void exit_filter_free(struct exit_filter *filter)
{
	rows_free(&filter->hidden);
}
