/* The BPF objects that are compiled into vmscope. scripts/list-images writes the table. */
#pragma once

#include <bpf/libbpf.h>

struct bpf_image {
	const char *name;
	const unsigned char *gzip, *gzip_end;
	size_t size; /* of the object, unpacked */
};

/* Opens the object and does not load it. Returns NULL, with errno, if it cannot. */
struct bpf_object *images_open(const char *name);

/* Ends with a NULL name. */
extern const struct bpf_image bpf_images[];

#define BPF_IMAGE_BYTES(name, path)                                                              \
	extern const unsigned char name##_image[], name##_image_end[];                           \
	__asm__(".pushsection .rodata\n.balign 8\n" #name "_image: .incbin \"" path "\"\n" #name \
		"_image_end:\n.popsection")
