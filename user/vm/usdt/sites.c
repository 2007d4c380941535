#include "vm/usdt/sites.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "elf/usdt.h"
#include "arch/usdt_args.h"

static const char *const programs[ROLE_COUNT] = {
	[ROLE_OP] = "on_op",	     [ROLE_ENTER] = "on_enter",
	[ROLE_LEAVE] = "on_leave",   [ROLE_SIDE_EXIT] = "on_side_exit",
	[ROLE_ENABLE] = "on_enable",
};

struct placer {
	struct plan *plan;
	const usdt_map *map;
	const struct usdt_vm *quirks;
	struct module *module; /* the one whose turn it is */
	usdt_sites sites;      /* its sites */
	unsigned layouts;
};

/* DTrace spells a double underscore as a hyphen. */
static bool site_matches(const struct usdt_site *site, const struct usdt_mapping *mapping)
{
	const char *own = site->name, *wanted = mapping->name;

	for (; *own && *wanted; own++, wanted++)
		if (*wanted == '-' && own[0] == '_' && own[1] == '_')
			own++;
		else if (*own != *wanted)
			return false;
	return !*own && !*wanted && !strcmp(site->provider, mapping->provider);
}

static size_t count_sites(const usdt_sites *sites, const struct usdt_mapping *mapping)
{
	size_t count = 0;

	vec_each(site, sites)
		count += site_matches(site, mapping);
	return count;
}

size_t usdt_module_sites(const struct module *module, const struct usdt_mapping *mapping)
{
	usdt_sites sites = { 0 };
	size_t count;

	usdt_read_sites(module->binary, &sites);
	count = count_sites(&sites, mapping);
	usdt_sites_free(&sites);
	return count;
}

size_t usdt_target_sites(const struct target *target, const usdt_map *map)
{
	size_t count = 0;

	vec_each(module, &target->modules)
		vec_each(mapping, map)
			count += usdt_module_sites(module, mapping);
	return count;
}

static int read_field(struct binary *bin, const struct usdt_site *site,
		      const struct usdt_binding *binding, enum usdt_field field,
		      struct usdt_layout *layout, struct error *err)
{
	struct usdt_operand *value = &layout->operands[field];
	int code = usdt_argument_parse(site->arguments, binding->argument, bin, value, err);
	bool wide = value->size == sizeof(uint64_t);

	if (code || field >= USDT_LABELS)
		return code;
	layout->forms[field] =
		binding->by_type && (!wide || value->is_signed) ? USDT_NUMBER : binding->form;
	if (layout->forms[field] != USDT_NUMBER && !wide)
		return fail(err, -EINVAL, "arg%u has only %u bytes, so it points to no text",
			    binding->argument, value->size);
	if (binding->length < 0)
		return 0;
	return usdt_argument_parse(site->arguments, binding->length, bin,
				   &layout->operands[USDT_LENGTH(field)], err);
}

static bool leaves_by_name(const usdt_map *map)
{
	vec_each(mapping, map)
		if (mapping->role == ROLE_LEAVE && mapping->fields[USDT_NAME].given &&
		    !mapping->fields[USDT_LEVEL].given)
			return true;
	return false;
}

static int read_callee(const struct placer *placer, const struct usdt_site *site,
		       struct usdt_layout *layout, struct error *err)
{
	struct binary *bin = placer->module->binary;
	struct symbol marker;

	if (!binary_symbol(bin, placer->quirks->guest.marker, &marker))
		return fail(err, -ENOTSUP, "the file lacks %s, which tells functions from builtins",
			    placer->quirks->guest.marker);
	layout->guest_marker = marker.address;
	return usdt_argument_parse(site->arguments, placer->quirks->guest.argument, bin,
				   &layout->operands[USDT_CALLEE], err);
}

static int read_layout(const struct placer *placer, const struct usdt_mapping *mapping,
		       const struct usdt_site *site, struct usdt_layout *layout, struct error *err)
{
	struct extent fixed = { 0 };
	int code = 0;

	memset(layout, 0, sizeof(*layout)); /* layouts are compared as bytes */
	binary_segment(placer->module->binary, PT_GNU_RELRO, &fixed);
	layout->fixed_start = fixed.address;
	layout->fixed_size = fixed.size;
	layout->builtin = mapping->builtin;
	layout->line_is_key = !leaves_by_name(placer->map);
	for (int field = 0; field < USDT_FIELDS && !code; field++)
		if (mapping->fields[field].given)
			code = read_field(placer->module->binary, site, &mapping->fields[field],
					  field, layout, err);
	if (!code && placer->quirks->guest.marker && mapping->role == ROLE_ENTER &&
	    mapping->builtin)
		code = read_callee(placer, site, layout, err);
	return code;
}

static int add_site(struct placer *placer, const struct usdt_mapping *mapping,
		    const struct usdt_site *site, struct error *err)
{
	struct usdt_config *config = placer->plan->config;
	struct usdt_layout layout;
	struct error cause;
	unsigned number = 0;

	if (read_layout(placer, mapping, site, &layout, &cause))
		return fail_hint(err, -EINVAL,
				 "map another argument with --probe, or rebuild with "
				 "-DSTAP_SDT_ARG_CONSTRAINT=nr, which keeps arguments in registers",
				 "%s:%s at 0x%" PRIx64 " in %s: %s", site->provider, site->name,
				 site->address, module_name(placer->module), cause.message);
	while (number < placer->layouts &&
	       memcmp((char *)&config->layouts[number], (char *)&layout, sizeof(layout)) != 0)
		number++;
	if (number == USDT_MAX_LAYOUTS)
		return fail(err, -E2BIG,
			    "the sites of %s:%s place their arguments in more than %d ways",
			    site->provider, site->name, USDT_MAX_LAYOUTS);
	placer->layouts += number == placer->layouts;
	memcpy(&config->layouts[number], &layout, sizeof(layout));
	vec_push(&placer->plan->sites,
		 (struct site){ programs[mapping->role], site->address, site->semaphore, number });
	return 0;
}

static int add_probe(struct placer *placer, const struct usdt_mapping *mapping, struct error *err)
{
	size_t wanted = count_sites(&placer->sites, mapping);
	int code = 0;

	if (wanted && placer->quirks->doubled && !strcmp(mapping->name, placer->quirks->doubled)) {
		if (wanted > 2)
			return fail(err, -ENOTSUP,
				    "%s:%s fires twice for each call, and with %zu sites vmscope "
				    "cannot tell which to leave out",
				    mapping->provider, mapping->name, wanted);
		wanted = 1;
	}
	vec_each(site, &placer->sites)
		if (!code && wanted && site_matches(site, mapping)) {
			code = add_site(placer, mapping, site, err);
			wanted--;
		}
	return code;
}

static int add_module(struct placer *placer, struct module *module, struct error *err)
{
	struct plan *plan = placer->plan;
	size_t first = plan->sites.count;
	size_t malformed = usdt_read_sites(module->binary, &placer->sites);
	int code = 0;

	placer->module = module;
	vec_each(mapping, placer->map)
		code = code ?: add_probe(placer, mapping, err);
	usdt_sites_free(&placer->sites);
	if (code || plan->sites.count == first)
		return code;
	if (malformed)
		return fail(err, -EINVAL,
			    "%zu USDT notes of %s are malformed, so sites may be missing",
			    malformed, module->path);
	vec_push(&plan->runs, (struct site_run){ module, first });
	return 0;
}

int usdt_place_sites(struct plan *plan, const struct target *target, const usdt_map *map,
		     const struct usdt_vm *quirks, struct error *err)
{
	struct usdt_config *config = plan_use(plan, "usdt", sizeof(*config));
	struct placer placer = { .plan = plan, .map = map, .quirks = quirks };
	int code = 0;

	memcpy(config->guest_paths, quirks->guest.paths, sizeof(config->guest_paths));
	vec_each(module, &target->modules)
		code = code ?: add_module(&placer, module, err);
	return code;
}
