/* Names functions as PHP's own backtraces do. */
#include <string.h>

#include "vm/php/php.h"

/* The name of an anonymous class goes on, after a NUL, with "FILE:LINE$NUMBER". The number counts
 * all that the process has compiled, so it differs from run to run. A closure that is declared in
 * such a class has all that in the middle of its own name. To be freed. */
static char *stable_text(const struct raw_code *code, enum php_part part)
{
	const char *text = code->parts[part].bytes, *tail;
	size_t head;

	if (!text)
		return xstrdup("?");
	head = strlen(text);
	tail = head < code->parts[part].size ? text + head + 1 : "";
	for (const char *dollar = tail; (dollar = strchr(dollar, '$')); dollar++) {
		const char *after = dollar + 1 + strspn(dollar + 1, "0123456789abcdef");

		if (after > dollar + 1 && !strncmp(after, "::", 2))
			return xasprintf("%s%s", text, after);
	}
	return xstrdup(text);
}

static const char *top_level_name(const struct php_layout *layout, uint32_t included)
{
	const struct {
		uint32_t kind;
		const char *name;
	} names[] = {
		{ layout->eval, "eval" },
		{ layout->include, "include" },
		{ layout->include_once, "include_once" },
		{ layout->require, "require" },
		{ layout->require_once, "require_once" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].kind == included)
			return names[i].name;
	return "{main}";
}

const struct frame *php_describe(struct instance *instance, const struct raw_code *code,
				 struct symbols *symbols)
{
	char *class = stable_text(code, PHP_PART_CLASS), *own = stable_text(code, PHP_PART_NAME);
	const struct php_config *config = instance->config;
	struct php_facts facts = { .has_name = true };
	const struct frame *frame;
	const char *function = own;
	char *name;

	if (code->parts[PHP_PART_FACTS].size == sizeof(facts))
		memcpy(&facts, code->parts[PHP_PART_FACTS].bytes, sizeof(facts));
	if (!facts.has_name)
		function = top_level_name(&config->layout, facts.included);
	else if (facts.trampoline)
		function = facts.is_static ? "__callStatic" : "__call";
	name = xasprintf("%s%s%s", facts.has_class ? class : "", facts.has_class ? "::" : "",
			 function);
	frame = symbols_frame(symbols,
			      (struct frame){ name, code->parts[PHP_PART_FILE].bytes,
					      facts.first_line, .builtin = facts.builtin });
	free(name);
	free(own);
	free(class);
	return frame;
}
