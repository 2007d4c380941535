/* The table of output formats. Each one is a file, in formats/ or text/, that turns a recording
 * into bytes, and a line in list.h. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "model/recording.h"

struct render_options {
	unsigned columns; /* the terminal's width, or 0 for no limit */
	bool color;
	bool interval; /* one of a series (-i): JSON takes one line, and text shows rates */
	const struct recording *base;	 /* report --diff, else NULL */
	const struct recording *earlier; /* whose warnings the reader has already, or NULL */
};

struct format {
	const char *name;
	const char *extensions[3]; /* of -o, such as ".svg" */
	unsigned only;		   /* if it cannot show every command: a bit for each that it can */
	bool series;		   /* several reports can follow each other in one stream */
	bool paths;		   /* for `calls`, it shows call paths: they should be recorded */
	bool binary;		   /* not for a terminal */
	bool diff;		   /* it shows the options' `base` */
	bool summary;		   /* it shows a reader the warnings, losses and cuts */

	/* The caller checks the stream for write errors. */
	void (*write)(FILE *out, const struct recording *rec, const struct render_options *options);
};

#define FORMAT(name) extern const struct format format_##name;
#include "output/list.h"
#undef FORMAT

/* "text, counts, ...", for --help. */
extern char format_help[256];

/* By `name` if that is not NULL, else by the extension of `path` (before any ".gz"), else text.
 * NULL, with an error, if the format is unknown or cannot show `command`. */
const struct format *format_choose(const char *name, const char *path, enum command command,
				   struct error *err);

/* The width and colour that suit `path` (NULL or "-" for stdout). Honours NO_COLOR. */
struct render_options render_options_for(const char *path);

/* Says on stderr what most formats have no place for: warnings, losses, cuts, and that counts of
 * opcodes are samples. */
void format_log_caveats(const struct recording *rec);
