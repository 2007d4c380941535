/* Opcode names. Most builds of CPython hold none, so they come from the tables in the target's own
 * standard library, which are read as text and never run. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "vm/cpython/cpython.h"

#define MAX_FILE_BYTES (256 << 10)
#define FIRST_MINOR_WITH_METADATA 13
#define FEWEST_OPCODES 100
#define NAME "%63[A-Z0-9_]"

/* Units of inline cache in 3.11 and 3.12. They are part of the .pyc format, so they are fixed. */
static const struct {
	const char *family;
	uint8_t units[2];
} caches[] = {
	{ "BINARY_OP", { 1, 1 } },
	{ "BINARY_SUBSCR", { 4, 1 } },
	{ "CALL", { 4, 3 } },
	{ "COMPARE_OP", { 2, 1 } },
	{ "FOR_ITER", { 0, 1 } },
	{ "LOAD_ATTR", { 4, 9 } },
	{ "LOAD_GLOBAL", { 5, 4 } },
	{ "LOAD_METHOD", { 10, 0 } },
	{ "LOAD_SUPER_ATTR", { 0, 1 } },
	{ "PRECALL", { 1, 0 } },
	{ "SEND", { 0, 1 } },
	{ "STORE_ATTR", { 4, 4 } },
	{ "STORE_SUBSCR", { 1, 1 } },
	{ "UNPACK_SEQUENCE", { 1, 1 } },
};

struct parser {
	struct cpython_opcodes *opcodes;
	bool in_families, in_numbers;
	char family[64];
	VEC(struct cpython_opcode) forms; /* in the file's order */
};

static struct cpython_opcode *find(struct cpython_opcodes *opcodes, const char *name)
{
	for (int i = 0; i < CPYTHON_OPCODES; i++)
		if (!strcmp(opcodes->by_number[i].name, name))
			return &opcodes->by_number[i];
	return NULL;
}

/* Higher numbers are the compiler's pseudo-instructions. */
static void define(struct parser *p, const char *name, unsigned number)
{
	if (number < CPYTHON_OPCODES)
		snprintf(p->opcodes->by_number[number].name, sizeof(p->family), "%s", name);
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static void parse_line(struct parser *p, const char *line)
{
	struct cpython_opcode form = { 0 };
	unsigned number;

	if (sscanf(line, "%*[a-z]_op(%*['\"]" NAME "%*['\"], %4u", form.name, &number) == 2) {
		define(p, form.name, number);
	} else if (!strchr(" \t#", line[0])) {
		p->in_families = starts_with(line, "_specializations ");
		p->in_numbers =
			starts_with(line, "opmap ") || starts_with(line, "_specialized_opmap ");
	} else if (p->in_numbers) {
		if (sscanf(line, "%*[ \t'\"]" NAME "%*['\":= ]%4u", form.name, &number) == 2)
			define(p, form.name, number);
	} else if (p->in_families && sscanf(line, "%*[ \t'\"]" NAME, form.name) == 1) {
		if (strpbrk(line, "[(")) {
			memcpy(p->family, form.name, sizeof(p->family));
		} else if (p->forms.count < CPYTHON_OPCODES) {
			memcpy(form.family, p->family, sizeof(p->family));
			vec_push(&p->forms, form);
		}
	}
}

static void add_form(struct cpython_opcodes *opcodes, const struct cpython_opcode *form)
{
	/* Up to 3.12 the forms take the free numbers, in order. */
	struct cpython_opcode *opcode = find(opcodes, form->name) ?: find(opcodes, "");
	struct cpython_opcode *generic = find(opcodes, form->family);

	if (!opcode || !generic)
		return;
	*opcode = *form;
	/* A superinstruction joins two opcodes and specialises neither. */
	if (strstr(form->name, "__"))
		return;
	/* An _ADAPTIVE form runs the generic code while it waits to be specialised. */
	opcode->tier = strstr(form->name, "_ADAPTIVE") ? "generic" : "specialized";
	generic->tier = "generic";
}

static uint8_t cache_units(const struct cpython_opcode *opcode, unsigned minor)
{
	const char *family = opcode->family[0] ? opcode->family : opcode->name;

	if (starts_with(family, "INSTRUMENTED_"))
		family += strlen("INSTRUMENTED_");
	for (size_t i = 0; i < ARRAY_SIZE(caches) && (minor == 11 || minor == 12); i++)
		if (!strcmp(caches[i].family, family))
			return caches[i].units[minor == 12];
	return 0;
}

bool cpython_parse_opcodes(char *text, unsigned minor, struct cpython_opcodes *opcodes)
{
	struct parser p = { .opcodes = opcodes };
	size_t named = 0;
	char *rest;

	memset(opcodes, 0, sizeof(*opcodes));
	for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
		parse_line(&p, line);
	vec_each(form, &p.forms)
		add_form(opcodes, form);
	vec_free(&p.forms);
	for (int i = 0; i < CPYTHON_OPCODES; i++) {
		opcodes->by_number[i].caches = cache_units(&opcodes->by_number[i], minor);
		named += opcodes->by_number[i].name[0] != '\0';
	}
	return named >= FEWEST_OPCODES;
}

struct search {
	const struct target *target;
	unsigned minor;
	const char *suffix, *file;
	struct cpython_opcodes *opcodes;
	int shortage;
};

static bool read_table(struct search *s, const char *path)
{
	struct error ignored;
	int fd = target_open_file(s->target, path, &ignored);
	char *text;
	bool good;

	if (fd < 0 && error_is_shortage(fd))
		s->shortage = fd;
	if (fd < 0)
		return false;
	text = xcalloc(MAX_FILE_BYTES + 1, 1);
	good = read(fd, text, MAX_FILE_BYTES) > 0 &&
	       cpython_parse_opcodes(text, s->minor, s->opcodes);
	free(text);
	close(fd);
	return good;
}

static bool read_under(struct search *s, const char *prefix)
{
	static const char *const folders[] = { "lib", "lib64" };
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(folders) && !found; i++) {
		char *path = xasprintf("%s/%s/python3.%u%s/%s", prefix, folders[i], s->minor,
				       s->suffix, s->file);

		found = read_table(s, path);
		free(path);
	}
	return found;
}

/* Tries each folder above a file as the prefix, as CPython does. */
static bool read_above(struct search *s, const char *file)
{
	char path[PATH_MAX], *slash;

	snprintf(path, sizeof(path), "%s", file);
	while ((slash = strrchr(path, '/')) && slash > path) {
		*slash = '\0';
		if (read_under(s, path))
			return true;
	}
	return false;
}

int cpython_read_opcodes(const struct vm *vm, struct cpython_opcodes *opcodes, struct error *err)
{
	unsigned minor = cpython_of(vm)->minor;
	struct search s = { vm->target, minor, cpython_of(vm)->free_threaded ? "t" : "",
			    minor < FIRST_MINOR_WITH_METADATA ? "opcode.py" : "_opcode_metadata.py",
			    .opcodes = opcodes };
	char *home = target_getenv(vm->target, "PYTHONHOME"), *rest;
	const char *prefix = home ? strtok_r(home, ":", &rest) : NULL;
	bool found = (prefix && read_under(&s, prefix)) || read_above(&s, vm->module->path);

	free(home);
	/* A copied executable still loads its extension modules from the library. */
	vec_each(module, &vm->target->modules)
		if (!found && strstr(module->path, "/lib-dynload/"))
			found = read_above(&s, module->path);
	if (found || read_under(&s, "/usr/local") || read_under(&s, "/usr"))
		return 0;
	if (s.shortage)
		return fail_system(err, s.shortage, "%s: cannot read %s", vm_title(vm).text,
				   s.file);
	return fail_hint(err, -ENOENT,
			 "install the standard library's sources; `vmscope stacks` needs none",
			 "%s: its opcode names are in lib/python3.%u%s/%s, which is in "
			 "no folder above %s",
			 vm_title(vm).text, minor, s.suffix, s.file, vm->module->path);
}
