#include "elf/usdt.h"

#include <string.h>

#define NOTE_STAPSDT 3

struct reading {
	usdt_sites *sites;
	struct extent base; /* .stapsdt.base, or zeros */
	size_t malformed;
};

static bool read_site(const struct note *note, void *context)
{
	struct reading *reading = context;
	const char *next = note->data, *end = next + note->size, *texts[3];
	struct {
		uint64_t address, base, semaphore;
	} fixed;
	uint64_t shift;

	if (note->type != NOTE_STAPSDT)
		return false;
	if (note->size < sizeof(fixed))
		goto malformed;
	memcpy(&fixed, next, sizeof(fixed));
	next += sizeof(fixed);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		texts[i] = next;
		next = memchr(next, 0, end - next);
		if (!next)
			goto malformed;
		next++;
	}
	if (!fixed.address) /* the linker dropped the function that held it */
		return false;
	/* Prelinking moves the sections but not the notes; the base section shows how far. */
	shift = fixed.base && reading->base.address ? reading->base.address - fixed.base : 0;
	vec_push(reading->sites, (struct usdt_site){
					 .provider = xstrdup(texts[0]),
					 .name = xstrdup(texts[1]),
					 .arguments = xstrdup(texts[2]),
					 .address = fixed.address + shift,
					 .semaphore = fixed.semaphore ? fixed.semaphore + shift : 0,
				 });
	return false;
malformed:
	reading->malformed++;
	return false;
}

size_t usdt_read_sites(struct binary *bin, usdt_sites *sites)
{
	struct reading reading = { .sites = sites };

	binary_section(bin, ".stapsdt.base", &reading.base);
	binary_each_note(bin, "stapsdt", read_site, &reading);
	return reading.malformed;
}

void usdt_sites_free(usdt_sites *sites)
{
	vec_each(site, sites) {
		free(site->provider);
		free(site->name);
		free(site->arguments);
	}
	vec_free(sites);
}
