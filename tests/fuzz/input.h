/* What the fuzz targets share. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "model/symbols.h"

/* A descriptor of a new file that holds the bytes. */
static inline int input_file(const uint8_t *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (pwrite(fd, bytes, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

static inline void require_utf8(const char *text)
{
	if (mbstowcs(NULL, text, 0) == (size_t)-1)
		abort();
}

static inline void require_sound_frame(const struct frame *frame)
{
	require_utf8(frame->name);
	require_utf8(frame->file ?: "");
}

__attribute__((constructor)) static void select_utf8(void)
{
	text_init();
}
