#include "vm/lua/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define SHOWN_SOURCE_BYTES 45 /* of a chunk that was loaded from a string, as in Lua 5.4 */

const char *lua_row_name(const struct layout_table *table, const char *rows, uint64_t value)
{
	for (const struct layout_row *row = table->rows; row->name; row++)
		if (row->value == value && !strncmp(row->name, rows, strlen(rows)))
			return row->name + strlen(rows);
	return NULL;
}

bool lua_row(const struct layout_table *table, const char *rows, const char *name, uint64_t *value)
{
	char whole[64];

	snprintf(whole, sizeof(whole), "%s%s", rows, name);
	return layout_find(table, whole, value);
}

void lua_fill_words(const struct layout_table *table, const char *rows, const char *prefix,
		    struct lua_words *words)
{
	*words = (struct lua_words){ { [LUA_WORD_UNKNOWN] = "?",
				       [LUA_WORD_ITERATOR] = "for iterator",
				       [LUA_WORD_INTEGER_KEY] = "integer index",
				       [LUA_WORD_FINALIZER] = "__gc" } };
	for (int word = LUA_WORD_EVENTS; word < LUA_WORDS; word++) {
		const char *event = lua_row_name(table, rows, word - LUA_WORD_EVENTS);

		if (event)
			snprintf(words->text[word], sizeof(*words->text), "%s%s", prefix, event);
		for (char *letter = words->text[word]; *letter; letter++)
			*letter = (char)tolower((unsigned char)*letter);
	}
}

/* A source is "@FILE", "=LABEL", or the chunk's own text. */
static char *file_of(const char *source)
{
	size_t line;

	if (!source)
		return xstrdup("?");
	if (*source == '@' || *source == '=')
		return xstrdup(source + 1);
	line = strcspn(source, "\r\n");
	if (line < SHOWN_SOURCE_BYTES && !source[line])
		return xasprintf("[string \"%s\"]", source);
	return xasprintf("[string \"%.*s...\"]",
			 (int)(line < SHOWN_SOURCE_BYTES ? line : SHOWN_SOURCE_BYTES), source);
}

const struct frame *lua_describe(struct instance *instance, const struct raw_code *code,
				 struct symbols *symbols)
{
	const struct lua_words *words = instance->config;
	const char *name = code->parts[LUA_PART_NAME].bytes;
	const struct frame *frame;
	struct lua_facts facts;
	char *file, *unnamed;

	if (code->parts[LUA_PART_FACTS].size != sizeof(facts))
		return NULL;
	memcpy(&facts, code->parts[LUA_PART_FACTS].bytes, sizeof(facts));
	if ((!name || !*name) && facts.word < LUA_WORDS)
		name = words->text[facts.word];
	if (facts.builtin)
		return symbols_frame(symbols, (struct frame){ .name = name && *name ? name : "?",
							      .builtin = true });
	file = file_of(code->parts[LUA_PART_SOURCE].bytes);
	unnamed = facts.first_line ? xasprintf("function <%s:%u>", file, facts.first_line)
				   : xstrdup("main chunk");
	frame = symbols_frame(symbols, (struct frame){ .name = name && *name ? name : unnamed,
						       .file = file,
						       .line = facts.first_line });
	free(unnamed);
	free(file);
	return frame;
}
