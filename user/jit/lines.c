#include "jit/lines.h"

#include <sys/param.h>

#include "jit/formats.h"

#define HEAD_BYTES 32
#define ENTRY_BYTES 16
#define SAME_FILE "\xff"
#define MAX_CODE_BYTES (64 << 20)
/* `perf inject` wraps each function in an ELF file, and some writers add the size of its header. */
#define HEADER_SHIFT 0x40

/* Node 20 writes some file names from the wrong memory: the length is right, but there are NULs
 * within. Such a name ends where the next entry's address, or the record's padding, follows. */
static const char *end_of_junk_name(const struct jit_lines *lines, const struct jit_reader *reader,
				    const char *name, const char *end, bool last)
{
	for (const char *nul = name; (nul = memchr(nul, 0, end - nul)); nul++)
		if (end - nul <= 8 ? last
				   : !last && jitdump_u64(reader, nul + 1) - lines->address <
						      MAX_CODE_BYTES)
			return nul;
	return NULL;
}

static bool is_junk(const char *name, const char *nul)
{
	for (const char *at = name; at < nul; at++)
		if ((unsigned char)*at < ' ')
			return true;
	return mbstowcs(NULL, name, 0) == (size_t)-1;
}

static bool decode(struct jit_lines *lines, const struct jit_reader *reader, const char *end,
		   uint64_t count)
{
	const char *at = lines->bytes + HEAD_BYTES, *file = NULL;
	bool junk_is_likely = reader->is_signed;

	for (; count && end - at > ENTRY_BYTES; count--) {
		const char *name = at + ENTRY_BYTES, *nul = NULL;

		if (junk_is_likely)
			nul = end_of_junk_name(lines, reader, name, end, count == 1);
		junk_is_likely = nul; /* one fruitless search to the end is enough */
		if (!nul && !(nul = memchr(name, 0, end - name)))
			break;
		if (strcmp(name, SAME_FILE) != 0)
			file = reader->is_signed && is_junk(name, nul) ? NULL : name;
		vec_push(&lines->entries,
			 (struct jit_line){ jitdump_u64(reader, at), jitdump_u32(reader, at + 8),
					    jitdump_u32(reader, at + 12), file });
		at = nul + 1;
	}
	return !count;
}

bool jit_lines_read(struct jit_lines *lines, const struct jit_reader *reader, uint64_t offset)
{
	char head[HEAD_BYTES];
	size_t size;

	lines->entries.count = 0;
	if (!input_copy(&reader->input, offset, head, sizeof(head)) ||
	    jitdump_u32(reader, head) != JIT_DEBUG_INFO)
		return false;
	lines->address = jitdump_u64(reader, head + 16);
	size = input_available(&reader->input, offset,
			       MIN(jitdump_u32(reader, head + 4), INPUT_MAX_VIEW));
	lines->bytes = xrealloc(lines->bytes, size, 1);
	return size >= HEAD_BYTES && input_copy(&reader->input, offset, lines->bytes, size) &&
	       decode(lines, reader, lines->bytes + size, jitdump_u64(reader, head + 24));
}

enum jit_shift jit_lines_shift(const struct jit_lines *lines, uint64_t size)
{
	enum jit_shift shift = JIT_SHIFT_UNKNOWN;

	vec_each(entry, &lines->entries) {
		uint64_t offset = entry->address - lines->address;

		if (offset < HEADER_SHIFT)
			return JIT_UNSHIFTED;
		if (offset > size && offset - size <= HEADER_SHIFT)
			shift = JIT_SHIFTED;
	}
	return shift;
}

const struct jit_line *jit_lines_find(const struct jit_lines *lines, bool shifted, uint64_t offset)
{
	uint64_t shift = shifted && jit_lines_shift(lines, 0) != JIT_UNSHIFTED ? HEADER_SHIFT : 0;
	const struct jit_line *best = NULL;

	vec_each(entry, &lines->entries)
		if (entry->address - lines->address - shift <= offset &&
		    (!best || entry->address >= best->address))
			best = entry;
	return best;
}

void jit_lines_free(struct jit_lines *lines)
{
	vec_free(&lines->entries);
	free(lines->bytes);
}
