/* The USDT probe sites that a binary's stapsdt notes declare. */
#pragma once

#include "base/mem.h"
#include "elf/binary.h"

struct usdt_site {
	char *provider, *name;
	char *arguments;    /* as the assembler wrote them: see arch/usdt_args.h */
	uint64_t address;   /* link-time */
	uint64_t semaphore; /* link-time; 0 if there is none */
};

typedef VEC(struct usdt_site) usdt_sites;

/* Appends every site of the binary, and returns the number of notes that were malformed. */
size_t usdt_read_sites(struct binary *bin, usdt_sites *sites);

void usdt_sites_free(usdt_sites *sites);
