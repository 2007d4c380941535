/* Compression as a stream. */
#pragma once

#include <stdio.h>

/* What is written to the result reaches `sink` gzipped; if it is gzip already, unchanged. Closing
 * the result leaves `sink` open, and write errors show on `sink`. */
FILE *gzip_stream(FILE *sink);
