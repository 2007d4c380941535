/* The members of a step that both JSON formats of `trace` have. */
#pragma once

#include "output/trace.h"

/* An interned text, or null. */
void page_json_text(struct trace_page *page, const char *key, const char *text);

void page_json_values(struct trace_page *page, const struct step *step,
		      const struct step_value *values);
void page_json_side_exit(struct trace_page *page, const struct step *step);
void page_json_gap(struct trace_page *page, const struct step *step);
void page_json_summary(struct trace_page *page, const struct recording *rec);
