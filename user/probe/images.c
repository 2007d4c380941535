#include "probe/images.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "probe/task_types.h"

#define GZIP_WINDOW (MAX_WBITS + 16)

static bool has_text(const void *elf, size_t size, const char *text)
{
	return memmem(elf, size, text, strlen(text));
}

/* To find what an iterator attaches to, libbpf reads all of the kernel's types in any case. */
static struct bpf_object *open_elf(const void *elf, size_t size)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "vmscope");

	if (has_text(elf, size, "task_struct") && !has_text(elf, size, "iter/task"))
		options.btf_custom_path = task_types_path();
	return bpf_object__open_mem(elf, size, &options);
}

struct bpf_object *images_open(const char *name)
{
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
			object = open_elf(elf, image->size);
		inflateEnd(&stream);
	}
	/* libbpf has copied what it needs. */
	free(elf);
	return object;
}
