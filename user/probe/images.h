/* The BPF objects that are compiled into vmscope. scripts/list-images writes the table. */
#pragma once

struct bpf_image {
	const char *name;
	const char *bytes, *end;
};

/* Ends with a NULL name. */
extern const struct bpf_image bpf_images[];

#define BPF_IMAGE_BYTES(name, path)                                                              \
	extern const char name##_image[], name##_image_end[];                                    \
	__asm__(".pushsection .rodata\n.balign 8\n" #name "_image: .incbin \"" path "\"\n" #name \
		"_image_end:\n.popsection")
