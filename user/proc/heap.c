#include "proc/heap.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "proc/maps.h"

#define MAX_RESIDENT_BYTES (8ULL << 30)
#define MAX_MAPPING_BYTES (64ULL << 30) /* a larger one is only reserved */
#define CHUNK_PAGES 256
#define PAGE_PRESENT (1ULL << 63) /* in /proc/PID/pagemap */

struct scan {
	const struct process *proc;
	heap_visitor *visit;
	void *context;
	int pagemap;
	uint64_t page, bytes, *words;
};

static void scan_chunk(struct scan *scan, uint64_t start, size_t pages)
{
	uint64_t flags[CHUNK_PAGES];

	if (pread(scan->pagemap, flags, pages * sizeof(*flags),
		  (off_t)(start / scan->page * sizeof(*flags))) !=
	    (ssize_t)(pages * sizeof(*flags)))
		return;
	for (size_t first = 0, end; first < pages; first = end + 1) {
		uint64_t address = start + first * scan->page, size;

		for (end = first; end < pages && flags[end] & PAGE_PRESENT;)
			end++;
		size = (end - first) * scan->page;
		scan->bytes += size;
		if (size && !process_read(scan->proc, address, scan->words, size))
			scan->visit(scan->context, address, scan->words, size / sizeof(uint64_t));
	}
}

static bool is_heap(const struct mapping *map)
{
	return !map->inode && !map->executable && map->end - map->start <= MAX_MAPPING_BYTES &&
	       (!map->path[0] || !strcmp(map->path, "[heap]") ||
		!strncmp(map->path, "[anon:", strlen("[anon:")));
}

bool heap_scan(const struct process *proc, heap_visitor *visit, void *context)
{
	struct scan scan = { proc, visit, context,
			     openat(proc->directory, "pagemap", O_RDONLY | O_CLOEXEC),
			     .page = getpagesize() };
	mapping_list maps = { 0 };
	bool whole = scan.pagemap >= 0 && !mappings_read(proc, &maps);

	scan.words = xcalloc(CHUNK_PAGES, scan.page);
	vec_each(map, &maps)
		for (uint64_t at = map->start; whole && is_heap(map) && at < map->end;
		     at += CHUNK_PAGES * scan.page) {
			scan_chunk(&scan, at, MIN(CHUNK_PAGES, (map->end - at) / scan.page));
			whole = scan.bytes < MAX_RESIDENT_BYTES;
		}
	free(scan.words);
	mappings_free(&maps);
	if (scan.pagemap >= 0)
		close(scan.pagemap);
	return whole;
}
