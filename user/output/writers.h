/* The `write` function of each format in format.c's table. */
#pragma once

#include "output/format.h"

typedef void format_writer(FILE *out, const struct recording *rec,
			   const struct render_options *options);

format_writer write_text, write_counts, write_json, write_folded, write_svg, write_html,
	write_pprof, write_speedscope, write_stackprof;
