#include "output/gzip.h"

#include <stdbool.h>
#include <string.h>
#include <zlib.h>

#include "base/mem.h"

#define GZIP_WINDOW (MAX_WBITS + 16) /* the 16 asks for a gzip header */

struct gzip {
	FILE *sink;
	z_stream zlib;
	bool verbatim;
};

static void pump(struct gzip *gzip, int flush)
{
	do {
		unsigned char packed[16 << 10];

		gzip->zlib.next_out = packed;
		gzip->zlib.avail_out = sizeof(packed);
		deflate(&gzip->zlib, flush);
		fwrite(packed, 1, sizeof(packed) - gzip->zlib.avail_out, gzip->sink);
		gzip->zlib.next_out = NULL;
	} while (!gzip->zlib.avail_out);
}

static ssize_t gzip_write(void *cookie, const char *bytes, size_t size)
{
	struct gzip *gzip = cookie;

	if (!gzip->zlib.total_in && size >= 2 && !memcmp(bytes, "\x1f\x8b", 2))
		gzip->verbatim = true;
	if (gzip->verbatim)
		return fwrite(bytes, 1, size, gzip->sink);
	gzip->zlib.next_in = (unsigned char *)bytes;
	gzip->zlib.avail_in = size;
	pump(gzip, Z_NO_FLUSH);
	return ferror(gzip->sink) ? 0 : size;
}

static int gzip_close(void *cookie)
{
	struct gzip *gzip = cookie;

	if (!gzip->verbatim)
		pump(gzip, Z_FINISH);
	deflateEnd(&gzip->zlib);
	free(gzip);
	return 0;
}

FILE *gzip_stream(FILE *sink)
{
	struct gzip *gzip = xcalloc(1, sizeof(*gzip));
	FILE *stream = fopencookie(
		gzip, "w", (cookie_io_functions_t){ .write = gzip_write, .close = gzip_close });

	gzip->sink = sink;
	if (!stream || deflateInit2(&gzip->zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8,
				    Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	return stream;
}
