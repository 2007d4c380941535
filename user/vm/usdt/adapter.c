/* The adapter for VMs' own USDT probes: those in the table of known VMs, or any that --probe maps.
 */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "elf/usdt.h"
#include "vm/usdt/gate.h"
#include "vm/usdt/sites.h"

/* For a VM that only --probe describes. */
static const struct usdt_vm unknown_vm = { 0 };

/* `enable` serves them all. */
static const enum command role_commands[ROLE_COUNT] = {
	[ROLE_OP] = COMMAND_OPS,       [ROLE_ENTER] = COMMAND_CALLS,
	[ROLE_LEAVE] = COMMAND_CALLS,  [ROLE_SIDE_EXIT] = COMMAND_EXITS,
	[ROLE_ENABLE] = COMMAND_COUNT,
};

/* The probes that serve one request. */
struct selection {
	const struct usdt_vm *known;
	usdt_map map;
};

struct state {
	struct selection selection;
	struct gate_watch gate;
	uint64_t code_seen; /* mappings_code_hash() when the sites were last counted */
};

static const struct usdt_vm *known_vm_in(const struct module *module)
{
	const struct usdt_vm *known = NULL;
	usdt_sites sites = { 0 };

	usdt_read_sites(module->binary, &sites);
	vec_each(site, &sites)
		known = known ?: usdt_vm_find(site->provider);
	usdt_sites_free(&sites);
	return known;
}

/* With --probe every target matches, so that the plan can say which probe is missing. */
static void detect_mapped(struct vm *vm, const struct usdt_mapping *first)
{
	const struct usdt_vm *known = usdt_vm_find(first->provider);

	vm->module = &vm->target->modules.items[0];
	vec_each(module, &vm->target->modules)
		if (usdt_module_sites(module, first)) {
			vm->module = module;
			break;
		}
	snprintf(vm->name, sizeof(vm->name), "%.63s", known ? known->name : first->provider);
	if (known)
		usdt_vm_version(known, vm);
}

static bool detect(struct vm *vm, const struct request *request)
{
	if (request->probes.count) {
		usdt_map map = { 0 };
		struct error ignored;
		bool valid = !usdt_map_read(&map, request->probes.items, request->probes.count,
					    &ignored);

		if (valid)
			detect_mapped(vm, map.items);
		vec_free(&map);
		return valid;
	}
	vec_each(module, &vm->target->modules) {
		const struct usdt_vm *known = known_vm_in(module);

		if (known) {
			vm->module = module;
			snprintf(vm->name, sizeof(vm->name), "%s", known->name);
			usdt_vm_version(known, vm);
			return true;
		}
	}
	return false;
}

/* The number or text of one part, to be freed; NULL if it has neither. */
static char *part_text(const struct raw_code *code, const struct usdt_facts *facts,
		       enum usdt_part part)
{
	if (facts->numeric & 1 << part)
		return xasprintf("%lld", facts->values[part]);
	return code->parts[part].size
		       ? text_from_bytes(code->parts[part].bytes, code->parts[part].size)
		       : NULL;
}

static const struct frame *describe(struct instance *instance, const struct raw_code *code,
				    struct symbols *symbols)
{
	const struct usdt_vm *known = ((struct state *)instance->state)->selection.known;
	struct usdt_facts facts = { 0 };
	const struct frame *frame;
	char *name, *class, *file, *whole;

	if (code->parts[USDT_PART_FACTS].size == sizeof(facts))
		memcpy(&facts, code->parts[USDT_PART_FACTS].bytes, sizeof(facts));
	name = part_text(code, &facts, USDT_PART_NAME);
	if (!name && facts.values[USDT_PART_NAME] && !code->parts[USDT_PART_NAME].bytes)
		return NULL;
	class = part_text(code, &facts, USDT_PART_CLASS);
	file = part_text(code, &facts, USDT_PART_FILE);
	for (char *slash = class; known->slashed_classes && slash && (slash = strchr(slash, '/'));)
		*slash = '.';
	whole = xasprintf("%s%s%s", class ?: "", class ? known->separator ?: "." : "",
			  name ?: "<anonymous>");
	frame = symbols_frame(symbols,
			      (struct frame){ whole, file, facts.line, .builtin = facts.builtin });
	free(whole);
	free(name);
	free(class);
	free(file);
	return frame;
}

static int read_map(struct selection *selection, const struct vm *vm, const struct request *request,
		    struct error *err)
{
	usdt_map *map = &selection->map;
	size_t count = 0;
	int code;

	if (request->probes.count) {
		code = usdt_map_read(map, request->probes.items, request->probes.count, err);
		selection->known =
			(code ? NULL : usdt_vm_find(map->items->provider)) ?: &unknown_vm;
		return code;
	}
	selection->known = known_vm_in(vm->module);
	if (!selection->known)
		return fail(err, -ESTALE, "%s has just changed", vm->module->path);
	while (selection->known->probes[count])
		count++;
	return usdt_map_read(map, selection->known->probes, count, err);
}

/* Drops the mappings of other commands. False if none serves this one. */
static bool narrow_map(usdt_map *map, enum command command, bool with_ops)
{
	size_t kept = 0;
	bool served = false;

	vec_each(mapping, map) {
		served |= role_commands[mapping->role] == command;
		if (role_commands[mapping->role] == command || mapping->role == ROLE_ENABLE ||
		    (with_ops && mapping->role == ROLE_OP))
			map->items[kept++] = *mapping;
	}
	map->count = kept;
	return served;
}

static enum fit refuse_command(const struct vm *vm, const struct request *request,
			       enum command command, struct error *err)
{
	static const char *const events[COMMAND_COUNT] = {
		[COMMAND_OPS] = "opcodes", [COMMAND_CALLS] = "calls", [COMMAND_EXITS] = "side exits"
	};

	if (request->probes.count) {
		error_set(err, "--probe maps no probe for %s", events[command]);
		error_hint(err, "ops needs the role op, calls needs enter and leave, and exits "
				"needs side-exit");
	} else {
		error_set(err, "%s has no USDT probe for %s", vm_title(vm).text, events[command]);
		error_hint(err, "`vmscope info` lists what this target offers");
	}
	return FIT_NOT_OFFERED;
}

/* The caller frees the map, whatever the result. */
static enum fit select_probes(struct selection *selection, const struct vm *vm,
			      const struct request *request, struct error *err)
{
	enum command command = follows_frames(request->command) ? COMMAND_CALLS : request->command;

	if (read_map(selection, vm, request, err))
		return FIT_REFUSED;
	if (!narrow_map(&selection->map, command, request->trace_ops))
		return refuse_command(vm, request, command, err);
	return FIT_SERVED;
}

static enum fit fit(const struct vm *vm, const struct request *request, struct error *err)
{
	struct selection selection = { 0 };
	enum fit fit = select_probes(&selection, vm, request, err);

	vec_each(mapping, &selection.map) {
		if (fit != FIT_SERVED ||
		    usdt_target_sites(vm->target, &(usdt_map){ mapping, 1, 1 }))
			continue;
		error_set(err, "%s has no USDT probe %s:%s", vm->target->label, mapping->provider,
			  mapping->name);
		error_hint(err, "`vmscope info --list-probes` shows those that it has");
		/* With --probe, the library that holds it may yet be loaded. */
		fit = request->probes.count ? FIT_NO_VM : FIT_REFUSED;
	}
	vec_free(&selection.map);
	return fit;
}

static int check_ops(const usdt_map *map, const struct vm *vm, const struct request *request,
		     struct error *err)
{
	bool has_ops = false;

	vec_each(mapping, map) {
		has_ops |= mapping->role == ROLE_OP;
		if (mapping->role == ROLE_OP && request->by_function &&
		    !mapping->fields[USDT_NAME].given)
			return fail_hint(err, -ENOTSUP,
					 "leave out --by function, or map a name= with --probe",
					 "the opcode probe of %s does not tell the function",
					 vm_title(vm).text);
	}
	if (request->trace_ops && !has_ops)
		return fail_hint(err, -ENOTSUP, "leave out --ops, or build the VM with vmscope.h",
				 "the USDT probes of %s give no opcodes to trace",
				 vm_title(vm).text);
	return 0;
}

static int check_safety(struct plan *plan, const usdt_map *map, struct error *err)
{
	vec_each(mapping, map) {
		const struct usdt_vm *known = usdt_vm_find(mapping->provider) ?: &unknown_vm;

		if (known->risky && !plan->notice && !fnmatch(known->risky, mapping->name, 0))
			plan->notice = xstrdup(known->danger);
		for (const char *const *unsafe = known->unsafe; *unsafe; unsafe++)
			if (!strcmp(*unsafe, mapping->name))
				return fail_hint(err, -EPERM,
						 "`vmscope calls` without --probe is safe",
						 "%s:%s stays off: %s", mapping->provider,
						 mapping->name, known->danger);
	}
	return 0;
}

static int check_known(const struct usdt_vm *known, const struct vm *vm,
		       const struct request *request, struct error *err)
{
	if (request->probes.count)
		return 0;
	if (known->series && strncmp(vm->version, known->series, strlen(known->series)) != 0)
		return fail_hint(
			err, -ENOTSUP, "map its probes with --probe",
			"vmscope knows the probes of %s %s only, and %s is another version",
			known->name, known->series, vm_title(vm).text);
	return 0;
}

static int plan_selection(struct plan *plan, const struct selection *selection, const struct vm *vm,
			  const struct request *request, struct error *err)
{
	const struct usdt_vm *known = selection->known;
	int code = check_safety(plan, &selection->map, err) ?: check_ops(&selection->map, vm, request, err)
			   ?: check_known(known, vm, request, err);

	if (code)
		return code;
	vec_each(mapping, &selection->map)
		plan->native |= mapping->fields[USDT_ADDRESS].given;
	if (follows_frames(request->command) && known->caveat)
		plan_warn(plan, "%s", known->caveat);
	return usdt_place_sites(plan, vm->target, &selection->map,
				request->probes.count ? &unknown_vm : known, err);
}

static int make_plan(struct plan *plan, const struct vm *vm, const struct request *request,
		     struct error *err)
{
	struct selection selection = { 0 };
	int code = select_probes(&selection, vm, request, err) == FIT_SERVED
			   ? plan_selection(plan, &selection, vm, request, err)
			   : -ENOTSUP;

	vec_free(&selection.map);
	return code;
}

static int attach(struct instance *instance, struct error *err)
{
	struct state *state = instance->state = xcalloc(1, sizeof(*state));

	if (select_probes(&state->selection, &instance->vm, instance->request, err) != FIT_SERVED)
		return -ENOTSUP;
	if (follows_frames(instance->request->command) && state->selection.known->gate.cause)
		gate_attach(&state->gate, &state->selection.known->gate, instance);
	return 0;
}

/* A plug-in may bring more sites of a mapped probe. */
static void watch_libraries(struct instance *instance)
{
	struct state *state = instance->state;
	uint64_t code = mappings_code_hash(instance->proc);
	struct target now;
	struct error ignored;

	if (code == state->code_seen || target_from_process(&now, instance->proc, &ignored))
		return;
	state->code_seen = code;
	instance->status.outdated |=
		usdt_target_sites(&now, &state->selection.map) > instance->plan->sites.count;
	target_free(&now);
}

static void poll(struct instance *instance)
{
	gate_poll(&((struct state *)instance->state)->gate, instance);
	if (instance->request->probes.count)
		watch_libraries(instance);
}

static void detach(struct instance *instance)
{
	vec_free(&((struct state *)instance->state)->selection.map);
}

static const struct offer offers[] = {
	{ COMMAND_OPS, SOURCE_USDT, .make = make_plan },
	{ COMMAND_CALLS, SOURCE_USDT, .make = make_plan },
	{ COMMAND_EXITS, SOURCE_USDT, .make = make_plan },
	{ 0 },
};

ADAPTER(usdt, .detect = detect, .fit = fit, .offers = offers, .attach = attach, .poll = poll,
	.describe = describe, .detach = detach);
