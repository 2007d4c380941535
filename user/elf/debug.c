#include "elf/debug.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "elf/file.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define MAX_CHECKED_BYTES (1LL << 30)
#define MAX_UNPACKED_BYTES (64 << 20)

static VEC(char *) directories;

/* A candidate must have the build id or, where there is none, the checksum. */
struct search {
	struct binary *bin, *found;
	struct build_id id;
	const char *name; /* NULL if only the id is known */
	uint32_t checksum;
};

int debug_add_directory(const char *path, struct error *err)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return fail_hint(err, -errno,
				 "--debug-dir takes a directory that holds debug files",
				 "cannot open %s: %m", path);
	close(fd);
	vec_push(&directories, xstrdup(path));
	return 0;
}

void debug_locate(struct binary *bin, const char *path, debug_opener *open, const void *context)
{
	const char *slash = strrchr(path, '/');

	free(bin->debug.folder);
	bin->debug.folder = xasprintf("%.*s", slash ? (int)(slash - path) : 0, path);
	bin->debug.open = open;
	bin->debug.context = context;
}

void debug_forget(struct binary *bin, const void *context)
{
	if (bin->debug.context == context)
		bin->debug.open = NULL;
}

static bool has_checksum(int fd, uint32_t wanted)
{
	uint8_t chunk[64 << 10];
	uint32_t sum = 0;
	ssize_t got;

	for (off_t at = 0;
	     at < MAX_CHECKED_BYTES && (got = pread(fd, chunk, sizeof(chunk), at)) > 0; at += got)
		sum = crc32(sum, chunk, got);
	return sum == wanted;
}

/* Opening a FIFO or a device could block, or have an effect. */
static int open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return -ENOENT;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

enum root {
	OWN_ROOT,
	TARGET_ROOT
};

__attribute__((format(printf, 3, 4))) static void try_path(struct search *search, enum root root,
							   const char *format, ...)
{
	const struct debug_state *debug = &search->bin->debug;
	struct binary *candidate;
	struct error ignored;
	char path[PATH_MAX];
	va_list arguments;
	int fd;

	if (search->found)
		return;
	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = root == TARGET_ROOT && debug->open ? debug->open(debug->context, path)
						: open_regular(path);
	candidate = fd < 0 ? NULL : binary_open(fd, path, &ignored);
	if (!candidate)
		return;
	/* A link may have the binary's own name, and lead back to it. */
	if (binary_has_debug_data(candidate) &&
	    (search->id.hex[0] ? !strcmp(binary_build_id(candidate).hex, search->id.hex)
			       : has_checksum(fd, search->checksum)))
		search->found = candidate;
	else
		binary_close(candidate);
}

static void try_directory(struct search *search, enum root root, const char *directory)
{
	const char *id = search->id.hex;

	if (id[0])
		try_path(search, root, "%s/.build-id/%.2s/%s.debug", directory, id, id + 2);
	if (!search->name)
		return;
	try_path(search, root, "%s/%s", directory, search->name);
	if (search->bin->debug.folder)
		try_path(search, root, "%s%s/%s", directory, search->bin->debug.folder,
			 search->name);
}

static void try_everywhere(struct search *search)
{
	const struct debug_state *debug = &search->bin->debug;

	vec_each(directory, &directories)
		try_directory(search, OWN_ROOT, *directory);
	try_directory(search, TARGET_ROOT, SYSTEM_DIRECTORY);
	if (search->name && debug->folder) {
		try_path(search, TARGET_ROOT, "%s/%s", debug->folder, search->name);
		try_path(search, TARGET_ROOT, "%s/.debug/%s", debug->folder, search->name);
	}
	if (debug->open)
		try_directory(search, OWN_ROOT, SYSTEM_DIRECTORY);
}

/* The section holds a file's name, padding and a checksum. */
static void read_link(struct search *search)
{
	const Elf_Data *link = named_data(search->bin, ".gnu_debuglink");
	size_t room = link && link->d_size > sizeof(uint32_t) ? link->d_size - sizeof(uint32_t) : 0;

	if (!room || !memchr(link->d_buf, 0, room) || strchr(link->d_buf, '/'))
		return;
	search->name = link->d_buf;
	memcpy(&search->checksum, search->name + room, sizeof(search->checksum));
}

static struct binary *unpack_symbols(struct binary *bin)
{
	const Elf_Data *packed = named_data(bin, ".gnu_debugdata");
	uint64_t memory = 2ULL * MAX_UNPACKED_BYTES;
	size_t used = 0, size = 0;
	struct error ignored;
	uint8_t *bytes;
	bool unpacked;
	int fd;

	if (!packed || (fd = memfd_create("symbols", MFD_CLOEXEC)) < 0)
		return NULL;
	bytes = xcalloc(MAX_UNPACKED_BYTES, 1);
	unpacked = lzma_stream_buffer_decode(&memory, 0, NULL, packed->d_buf, &used, packed->d_size,
					     bytes, &size, MAX_UNPACKED_BYTES) == LZMA_OK &&
		   write(fd, bytes, size) == (ssize_t)size;
	free(bytes);
	if (unpacked)
		return binary_open(fd, "MiniDebugInfo", &ignored);
	close(fd);
	return NULL;
}

struct binary *debug_file(struct binary *bin)
{
	struct search search = { .bin = bin };

	if (bin->debug.searched)
		return bin->debug.file;
	bin->debug.searched = true;
	search.id = binary_build_id(bin);
	read_link(&search);
	try_everywhere(&search);
	return bin->debug.file = search.found ?: unpack_symbols(bin);
}

/* Distributions name it by a path that is absolute, or that climbs to SYSTEM_DIRECTORY/.dwz. */
struct binary *debug_open_shared(struct binary *bin, const char *name, const struct build_id *id)
{
	const char *tail = strstr(name, ".dwz/");
	struct search search = { .bin = bin, .id = *id };

	search.name = tail && !strstr(tail, "..") ? tail : basename(name);
	if (id->hex[0])
		try_everywhere(&search);
	return search.found;
}
