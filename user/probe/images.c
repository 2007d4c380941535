#include "probe/images.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)

struct bpf_object *images_open(const char *name)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "vmscope");
	const struct bpf_image *image = bpf_images;
	struct bpf_object *object = NULL;
	unsigned char *elf;
	z_stream stream;

	while (image->name && strcmp(image->name, name) != 0)
		image++;
	if (!image->name) {
		errno = ENOENT;
		return NULL;
	}
	elf = malloc(image->size);
	stream = (z_stream){ .next_in = image->gzip,
			     .avail_in = image->gzip_end - image->gzip,
			     .next_out = elf,
			     .avail_out = image->size };
	if (elf && inflateInit2(&stream, GZIP_WINDOW) == Z_OK) {
		if (inflate(&stream, Z_FINISH) == Z_STREAM_END)
			object = bpf_object__open_mem(elf, image->size, &options);
		inflateEnd(&stream);
	}
	/* libbpf has copied what it needs. */
	free(elf);
	return object;
}
