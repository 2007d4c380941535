/* The BPF objects that are built into the program: one for each bpf/NAME.bpf.c. */
#pragma once

#include <stddef.h>

struct bpf_image {
	const char *name;
	const void *(*bytes)(size_t *size);
};

/* Ends with a NULL name. scripts/list-images writes it. */
extern const struct bpf_image bpf_images[];
