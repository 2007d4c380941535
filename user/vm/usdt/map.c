#include "vm/usdt/map.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "model/recording.h"

#define MAX_MAPPINGS 64
#define MAX_ARGUMENTS 12 /* as in <sys/sdt.h> */
#define BLANKS " \t\r\n"
#define BIT(field) (1U << (field))
#define IDENTITY (BIT(USDT_NAME) | BIT(USDT_CLASS) | BIT(USDT_FILE))
#define FUNCTION (IDENTITY | BIT(USDT_LINE))

#define SYNTAX                                                                                 \
	"write ROLE=PROVIDER:NAME[,FIELD=argN]...; the roles are op, enter, leave, side-exit " \
	"and enable (docs/usdt.md)"

const char *const usdt_role_names[ROLE_COUNT] = {
	[ROLE_OP] = "op",	  [ROLE_ENTER] = "enter",	  [ROLE_LEAVE] = "leave",
	[ROLE_ENABLE] = "enable", [ROLE_SIDE_EXIT] = "side-exit",
};

static const char *const field_names[USDT_CALLEE] = {
	[USDT_NAME] = "name",	  [USDT_CLASS] = "class",   [USDT_FILE] = "file",
	[USDT_OPCODE] = "opcode", [USDT_REASON] = "reason", [USDT_LINE] = "line",
	[USDT_ARGC] = "argc",	  [USDT_LEVEL] = "level",   [USDT_ADDRESS] = "address",
};

static const char *const form_names[] = {
	[USDT_TEXT] = "str",
	[USDT_NUMBER] = "int",
	[USDT_CONSTANT_TEXT] = "const",
};

static const struct {
	unsigned fields;
	int first; /* the field that is arg0 unless it is given, or -1 */
} roles[ROLE_COUNT] = {
	[ROLE_OP] = { BIT(USDT_OPCODE) | FUNCTION, USDT_OPCODE },
	[ROLE_ENTER] = { FUNCTION | BIT(USDT_ARGC) | BIT(USDT_LEVEL), USDT_NAME },
	[ROLE_LEAVE] = { IDENTITY | BIT(USDT_LEVEL), -1 },
	[ROLE_SIDE_EXIT] = { BIT(USDT_REASON) | BIT(USDT_OPCODE) | BIT(USDT_ADDRESS) | FUNCTION,
			     -1 },
	[ROLE_ENABLE] = { 0, -1 },
};

static char *trim(char *text)
{
	size_t length = strlen(text += strspn(text, BLANKS));

	while (length && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
	return text;
}

static char *lower(char *text)
{
	for (char *letter = text; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return text;
}

/* The N of "argN", or -1. */
static int argument_number(const char *text)
{
	unsigned long number;
	char *end;

	if (strncmp(text, "arg", 3) != 0 || !isdigit((unsigned char)text[3]))
		return -1;
	number = strtoul(text + 3, &end, 10);
	return *end || number >= MAX_ARGUMENTS ? -1 : (int)number;
}

static bool is_frame(const struct usdt_mapping *mapping)
{
	return mapping->role == ROLE_ENTER || mapping->role == ROLE_LEAVE;
}

static unsigned given_fields(const struct usdt_mapping *mapping)
{
	unsigned fields = 0;

	for (int field = 0; field < USDT_FIELDS; field++)
		fields |= mapping->fields[field].given ? BIT(field) : 0;
	return fields;
}

/* This and the next two return what is wrong, or NULL. */
static const char *add_mapping(usdt_map *map, enum usdt_role role, char *value)
{
	struct usdt_mapping mapping = { .role = role };
	const char *provider = strsep(&value, ":");

	if (!value || !*provider || !*value || strchr(value, ':'))
		return "a probe is written PROVIDER:NAME";
	if (strlen(provider) >= sizeof(mapping.provider) || strlen(value) >= sizeof(mapping.name))
		return "the name is too long";
	if (map->count >= MAX_MAPPINGS)
		return "there are too many probes";
	snprintf(mapping.provider, sizeof(mapping.provider), "%s", provider);
	snprintf(mapping.name, sizeof(mapping.name), "%s", value);
	vec_push(map, mapping);
	return NULL;
}

static const char *bind_field(struct usdt_mapping *mapping, enum usdt_field field, char *value)
{
	struct usdt_binding *binding = &mapping->fields[field];
	int argument = argument_number(strsep(&value, ":"));
	int form = value ? name_index(form_names, ARRAY_SIZE(form_names), value) : -1;
	int length = value ? argument_number(value) : -1;

	if (!(roles[mapping->role].fields & BIT(field)))
		return "the role before it has no such field";
	if (binding->given)
		return "the field is given twice";
	if (argument < 0)
		return "a field's value is arg0 to arg11";
	if (value && field >= USDT_LABELS && form != USDT_NUMBER)
		return "this field is always a number";
	if (value && form < 0 && length < 0)
		return "after the colon comes str, const, int, or the argN that holds the length";
	*binding = (struct usdt_binding){ .given = true,
					  .by_type = !value,
					  .form = form < 0 ? USDT_TEXT : form,
					  .argument = argument,
					  .length = length };
	return NULL;
}

static const char *parse_item(usdt_map *map, char *item)
{
	const char *key = lower(trim(strsep(&item, "=")));
	struct usdt_mapping *last = map->count ? &map->items[map->count - 1] : NULL;
	int role = name_index(usdt_role_names, ROLE_COUNT, key);
	int field = name_index(field_names, ARRAY_SIZE(field_names), key);

	if (!item && !strcmp(key, "builtin")) {
		if (!last || !is_frame(last))
			return "only enter and leave can be builtin";
		last->builtin = true;
		return NULL;
	}
	if (!item)
		return "it has no '='";
	if (role >= 0)
		return add_mapping(map, role, trim(item));
	if (field < 0)
		return "that is neither a role nor a field";
	return last ? bind_field(last, field, lower(trim(item))) : "a role must come first";
}

static int parse_value(usdt_map *map, const char *text, struct error *err)
{
	char *copy = xstrdup(text), *rest = copy, *item;
	int code = 0;

	if (!text[strspn(text, BLANKS ",")])
		code = fail_hint(err, -EINVAL, SYNTAX, "--probe is empty");
	while (!code && (item = strsep(&rest, ","))) {
		int length = (int)strlen(item = trim(item));
		const char *problem = length ? parse_item(map, item) : NULL;

		if (problem)
			code = fail_hint(err, -EINVAL, SYNTAX, "--probe: '%.*s' is wrong: %s",
					 length < 200 ? length : 200, text + (item - copy),
					 problem);
	}
	free(copy);
	return code;
}

/* A leave that names its function must name it as some enter does, or it would never match. */
static bool has_partner(const usdt_map *map, const struct usdt_mapping *mapping)
{
	vec_each(other, map) {
		const struct usdt_mapping *leave = mapping->role == ROLE_LEAVE ? mapping : other;
		const struct usdt_mapping *enter = leave == mapping ? other : mapping;
		unsigned left = given_fields(leave), entered = given_fields(enter);

		if (leave->role == ROLE_LEAVE && enter->role == ROLE_ENTER &&
		    !((left ^ entered) & BIT(USDT_LEVEL)) &&
		    (!(left & IDENTITY) ||
		     (!((left ^ entered) & IDENTITY) && leave->builtin == enter->builtin)))
			return true;
	}
	return false;
}

static const char *check_mapping(const usdt_map *map, const struct usdt_mapping *mapping)
{
	unsigned fields = given_fields(mapping);

	for (const struct usdt_mapping *other = map->items; other < mapping; other++)
		if (!strcmp(other->provider, mapping->provider) &&
		    !strcmp(other->name, mapping->name) &&
		    (other->role == mapping->role || (is_frame(other) && is_frame(mapping))))
			return "is mapped twice";
	if ((fields & FUNCTION) && !(fields & BIT(USDT_NAME)))
		return "needs name= beside class=, file= or line=";
	if (mapping->role == ROLE_ENTER && !has_partner(map, mapping))
		return "needs a leave with either none or the same of name, class, file and "
		       "builtin, and with level if it has level";
	if (mapping->role == ROLE_LEAVE && !has_partner(map, mapping))
		return "needs an enter with the same of name, class, file, builtin and level";
	return NULL;
}

int usdt_map_read(usdt_map *map, const char *const *values, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		int code = parse_value(map, values[i], err);

		if (code)
			return code;
	}
	vec_each(mapping, map) {
		int first = roles[mapping->role].first;

		if (first >= 0 && !mapping->fields[first].given)
			mapping->fields[first] = (struct usdt_binding){ .given = true,
									.by_type = true,
									.length = -1 };
	}
	vec_each(mapping, map) {
		const char *problem = check_mapping(map, mapping);

		if (problem)
			return fail_hint(err, -EINVAL, SYNTAX, "--probe: '%s=%s:%s' %s",
					 usdt_role_names[mapping->role], mapping->provider,
					 mapping->name, problem);
	}
	return 0;
}

int usdt_map_check(const char *const *values, size_t count, struct error *err)
{
	usdt_map map = { 0 };
	int code = usdt_map_read(&map, values, count, err);

	vec_free(&map);
	return code;
}
