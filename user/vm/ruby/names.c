/* Names Ruby code as the backtraces of Ruby 3.4 and later do, and finds the line of an instruction.
 */
#include <string.h>

#include "vm/ruby/ruby.h"

#define ENCODING_LATIN1 22 /* its place in Encoding.list */
#define RANKS_PER_WORD 9
#define INTERNAL "<internal:"

/* To be freed. Bytes of any encoding but Latin-1 are kept, and shown as \xNN if not UTF-8. */
static char *to_utf8(const char *bytes, size_t size, unsigned encoding)
{
	char *text = xcalloc(2 * size + 1, 1), *end = text;

	for (size_t i = 0; i < size; i++) {
		unsigned char byte = bytes[i];

		if (encoding == ENCODING_LATIN1 && byte >= 0x80) {
			*end++ = (char)(0xc0 | byte >> 6);
			byte &= 0xbf;
		}
		*end++ = (char)byte;
	}
	return text;
}

static char *part_text(const struct raw_code *code, enum ruby_part part, unsigned encoding)
{
	if (!code->parts[part].bytes)
		return NULL;
	return to_utf8(code->parts[part].bytes, code->parts[part].size, encoding);
}

static bool read_part(const struct raw_code *code, enum ruby_part part, size_t offset, void *into,
		      size_t size)
{
	if (!code->parts[part].bytes || offset + size > code->parts[part].size)
		return false;
	memcpy(into, code->parts[part].bytes + offset, size);
	return true;
}

/* "block in total" and "Cart" give "block in Cart#total". A class inside an anonymous module has an
 * address in its name, and is left out. */
static char *qualified_name(const struct raw_code *code, const struct ruby_facts *facts)
{
	const char *label = code->parts[RUBY_PART_LABEL].bytes;
	size_t size = code->parts[RUBY_PART_LABEL].size;
	char *owner, *prefix, *method, *name;
	size_t split;

	if (!label)
		return xstrdup("(unknown)");
	split = facts->method_size <= size ? size - facts->method_size : 0;
	owner = part_text(code, RUBY_PART_OWNER, facts->owner_encoding);
	prefix = to_utf8(label, split, facts->label_encoding);
	method = to_utf8(label + split, size - split, facts->label_encoding);
	if (owner && owner[0] && owner[0] != '#')
		name = xasprintf("%s%s%c%s", prefix, owner, facts->singleton ? '.' : '#', method);
	else
		name = xasprintf("%s%s", prefix, method);
	free(owner);
	free(prefix);
	free(method);
	return name;
}

static const struct ruby_layout *layout_of(const struct instance *instance)
{
	return &((const struct ruby_config *)instance->plan->config)->layout;
}

static bool passes_for_c(const struct instance *instance, const struct raw_code *code)
{
	const char *path = code->parts[RUBY_PART_PATH].bytes;

	return layout_of(instance)->hides_internal && path &&
	       !strncmp(path, INTERNAL, strlen(INTERNAL));
}

const struct frame *ruby_describe(struct instance *instance, const struct raw_code *code,
				  struct symbols *symbols)
{
	struct ruby_facts facts = { 0 };
	const struct frame *frame;
	char *name, *path, *column;

	read_part(code, RUBY_PART_FACTS, 0, &facts, sizeof(facts));
	name = qualified_name(code, &facts);
	if (passes_for_c(instance, code))
		facts = (struct ruby_facts){ .builtin = true };
	path = facts.builtin ? NULL : part_text(code, RUBY_PART_PATH, facts.path_encoding);
	/* Two blocks can start on one line. */
	column = facts.column ? xasprintf("column %u", facts.column) : NULL;
	if ((int32_t)facts.first_line < 0)
		facts.first_line = 0;
	frame = symbols_frame(symbols, (struct frame){ .name = name,
						       .file = path,
						       .line = facts.first_line,
						       .builtin = facts.builtin,
						       .variant = column });
	free(name);
	free(path);
	free(column);
	return frame;
}

/* How many runs of instructions start at or before a position; 0 if the index is cut short. */
static size_t rank(const struct raw_code *code, size_t position)
{
	struct ruby_rank_block block;
	uint64_t direct;
	size_t word;

	if (position < RUBY_DIRECT_RANKS) {
		if (!read_part(code, RUBY_PART_RANKS, position / RANKS_PER_WORD * sizeof(direct),
			       &direct, sizeof(direct)))
			return 0;
		return direct >> position % RANKS_PER_WORD * 7 & 0x7f;
	}
	position -= RUBY_DIRECT_RANKS;
	if (!read_part(code, RUBY_PART_RANKS,
		       RUBY_DIRECT_RANKS / RANKS_PER_WORD * sizeof(direct) +
			       position / RUBY_BLOCK_POSITIONS * sizeof(block),
		       &block, sizeof(block)))
		return 0;
	word = position % RUBY_BLOCK_POSITIONS / 64;
	return block.rank + (word ? block.word_ranks >> (word - 1) * 9 & 0x1ff : 0) +
	       __builtin_popcountll(block.bits[word] << (63 - position % 64));
}

uint32_t ruby_line(struct instance *instance, const struct raw_code *code, uint32_t offset)
{
	const struct ruby_layout *layout = layout_of(instance);
	size_t entry = layout->iseq.entry_size, runs;
	int32_t line;

	if (offset >= RUBY_NO_POSITION || passes_for_c(instance, code))
		return 0;
	runs = code->parts[RUBY_PART_LINES].size == entry ? 1 : rank(code, offset);
	if (!runs || !read_part(code, RUBY_PART_LINES, (runs - 1) * entry + layout->iseq.line_no,
				&line, sizeof(line)))
		return 0;
	return line > 0 ? line : 0;
}
