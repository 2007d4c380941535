#include "probe/task_types.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/mem.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"
#define CHUNK 4096 /* the most that sysfs gives in one read */
#define MOST_NAME_BYTES 512

/* The kernel's BTF. Since Linux 6.16 it can be mapped. Before that it is read where it is looked
 * at, which is little: task_struct and its parts are met by the first file that the kernel
 * compiles. */
struct source {
	int fd;
	struct btf_header header;
	char *bytes;
	size_t size;
	bool *is_read;	       /* by chunk; NULL if the file is mapped */
	VEC(uint32_t) offsets; /* of the types found so far, by id less one */
	size_t next;
	bool failed;
};

static const void *bytes_at(struct source *source, size_t offset, size_t size)
{
	source->failed |= offset + size > source->size;
	for (size_t at = offset / CHUNK * CHUNK;
	     source->is_read && !source->failed && at < offset + size; at += CHUNK) {
		ssize_t wanted = (ssize_t)MIN(CHUNK, source->size - at);

		if (!source->is_read[at / CHUNK])
			source->failed =
				pread(source->fd, source->bytes + at, wanted, (off_t)at) != wanted;
		source->is_read[at / CHUNK] = true;
	}
	return source->failed ? NULL : source->bytes + offset;
}

static const char *name_at(struct source *source, uint32_t offset)
{
	size_t at = (size_t)source->header.hdr_len + source->header.str_off + offset;

	return bytes_at(source, at, at < source->size ? MIN(MOST_NAME_BYTES, source->size - at) : 1)
		       ?: "";
}

/* The bytes that follow a type's record; -1 for a kind that is newer than this code. */
static long tail_bytes(const struct btf_type *type)
{
	static const struct {
		uint8_t once, each;
	} tails[] = {
		[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag), 0 },
		[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
	};
	unsigned kind = btf_kind(type);

	return kind < ARRAY_SIZE(tails) ? tails[kind].once + (long)tails[kind].each * btf_vlen(type)
					: -1;
}

/* NULL past the last. */
static const struct btf_type *type_by_id(struct source *source, uint32_t id)
{
	size_t end =
		(size_t)source->header.hdr_len + source->header.type_off + source->header.type_len;

	while (source->offsets.count < id && source->next < end) {
		const struct btf_type *type = bytes_at(source, source->next, sizeof(*type));
		long tail = type ? tail_bytes(type) : -1;

		if (tail < 0 || !bytes_at(source, source->next, sizeof(*type) + tail))
			return NULL;
		vec_push(&source->offsets, (uint32_t)source->next);
		source->next += sizeof(*type) + tail;
	}
	return id && id <= source->offsets.count
		       ? (const void *)(source->bytes + source->offsets.items[id - 1])
		       : NULL;
}

static int copy_type(struct btf *into, struct source *source, uint32_t id);

/* The members' types come first, since nothing may be added between a struct and its members. */
static int copy_struct(struct btf *into, struct source *source, const struct btf_type *type)
{
	const struct btf_member *members = btf_members(type);
	const char *name = name_at(source, type->name_off);
	int *ids = xcalloc(btf_vlen(type) + 1, sizeof(*ids)), id;

	for (int i = 0; i < btf_vlen(type); i++)
		ids[i] = copy_type(into, source, members[i].type);
	id = btf_is_union(type) ? btf__add_union(into, name, type->size)
				: btf__add_struct(into, name, type->size);
	for (int i = 0; id > 0 && i < btf_vlen(type); i++)
		if (ids[i] < 0 || btf__add_field(into, name_at(source, members[i].name_off), ids[i],
						 btf_member_bit_offset(type, i),
						 btf_member_bitfield_size(type, i)))
			id = -1;
	free(ids);
	return id;
}

/* With all that it holds by value. A relocation takes any pointer for any other. Negative on
 * failure. */
static int copy_type(struct btf *into, struct source *source, uint32_t id)
{
	const struct btf_type *type = type_by_id(source, id);
	int element;

	switch (type ? btf_kind(type) : BTF_KIND_UNKN) {
	case BTF_KIND_INT:
		return btf__add_int(into, "int", type->size, btf_int_encoding(type));
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return btf__add_enum(into, NULL, type->size);
	case BTF_KIND_PTR:
		return btf__add_ptr(into, 0);
	case BTF_KIND_ARRAY:
		element = copy_type(into, source, btf_array(type)->type);
		return element < 0 ? element
				   : btf__add_array(into, 1, element, btf_array(type)->nelems);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return copy_struct(into, source, type);
	case BTF_KIND_TYPEDEF:
	case BTF_KIND_VOLATILE:
	case BTF_KIND_CONST:
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
		return copy_type(into, source, type->type);
	default:
		return -1;
	}
}

/* A descriptor, or -1. */
static int save_task(struct source *source)
{
	struct btf *btf = btf__new_empty();
	const struct btf_type *type;
	const void *raw = NULL;
	uint32_t id = 1, size;
	int fd;

	while ((type = type_by_id(source, id)) &&
	       !(btf_is_struct(type) && !strcmp(name_at(source, type->name_off), "task_struct")))
		id++;
	/* The first type indexes the arrays, and tells libbpf the size of a pointer. */
	if (btf && btf__add_int(btf, "long", sizeof(long), BTF_INT_SIGNED) > 0 &&
	    copy_type(btf, source, id) > 0 && !source->failed)
		raw = btf__raw_data(btf, &size);
	fd = raw ? memfd_create("task_struct", MFD_CLOEXEC) : -1;
	if (fd >= 0 && write(fd, raw, size) != (ssize_t)size) {
		close(fd);
		fd = -1;
	}
	btf__free(btf);
	return fd;
}

static bool map_source(struct source *source)
{
	source->bytes = mmap(NULL, source->size, PROT_READ, MAP_PRIVATE, source->fd, 0);
	if (source->bytes != MAP_FAILED)
		return true;
	source->is_read = xcalloc(source->size / CHUNK + 1, sizeof(bool));
	source->bytes = mmap(NULL, source->size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (source->bytes == MAP_FAILED)
		return false;
	madvise(source->bytes, source->size, MADV_NOHUGEPAGE);
	return true;
}

static char path[32];

static void make_file(void)
{
	struct source source = { .fd = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC) };
	struct btf_header *header = &source.header;
	int fd = -1;

	if (source.fd < 0)
		return;
	if (read(source.fd, header, sizeof(*header)) == sizeof(*header) &&
	    header->magic == BTF_MAGIC) {
		source.size = (size_t)header->hdr_len + MAX(header->str_off + header->str_len,
							    header->type_off + header->type_len);
		source.next = (size_t)header->hdr_len + header->type_off;
		if (map_source(&source)) {
			fd = save_task(&source);
			munmap(source.bytes, source.size);
		}
	}
	if (fd >= 0)
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	vec_free(&source.offsets);
	free(source.is_read);
	close(source.fd);
}

const char *task_types_path(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_file);
	return path[0] ? path : NULL;
}
