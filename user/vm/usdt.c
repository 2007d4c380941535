/* The adapter for VMs' own USDT probes: those in the table of known VMs, or any that --probe maps.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "elf/usdt.h"
#include "elf/usdt_args.h"
#include "vm/usdt_vms.h"

/* For a VM that only --probe describes. */
static const struct usdt_vm unknown_vm = { 0 };

static const struct {
	const char *program;
	enum command command;
} roles[ROLE_COUNT] = {
	[ROLE_OP] = { "on_op", COMMAND_OPS },
	[ROLE_ENTER] = { "on_enter", COMMAND_CALLS },
	[ROLE_LEAVE] = { "on_leave", COMMAND_CALLS },
	[ROLE_SIDE_EXIT] = { "on_side_exit", COMMAND_EXITS },
	[ROLE_ENABLE] = { "on_enable", COMMAND_COUNT },
};

struct state {
	const struct usdt_vm *known;
	uint64_t gate_variable; /* link-time, or 0 */
};

struct planner {
	struct plan *plan;
	const struct request *request;
	const struct usdt_vm *known;
	usdt_map map;
	usdt_sites sites;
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

static bool module_has(const struct module *module, const struct usdt_mapping *mapping)
{
	usdt_sites sites = { 0 };
	bool found;

	usdt_read_sites(module->binary, &sites);
	found = count_sites(&sites, mapping) > 0;
	usdt_sites_free(&sites);
	return found;
}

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
		if (module_has(module, first)) {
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

/* "PID 7 (php 8.2.7)" */
static const char *subject(const struct plan *plan, char text[256])
{
	snprintf(text, 256, "%.120s (%s%s%s)", plan->vm.target->label, plan->vm.name,
		 plan->vm.version[0] ? " " : "", plan->vm.version);
	return text;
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

static const struct frame *describe(struct plan *plan, const struct raw_code *code,
				    const struct process *proc, struct symbols *symbols)
{
	const struct usdt_vm *known = ((struct state *)plan->state)->known;
	struct usdt_facts facts = { 0 };
	const struct frame *frame;
	char *name, *class, *file, *whole;

	(void)proc;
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
	frame = symbols_frame(symbols, (struct frame){ whole, file, facts.line, facts.builtin });
	free(whole);
	free(name);
	free(class);
	free(file);
	return frame;
}

static bool gate_variable_is_open(const struct plan *plan, const struct process *proc)
{
	const struct state *state = plan->state;
	uint8_t bits = state->known->gate.bits, value;

	return state->gate_variable && proc && plan->vm.module->mapped &&
	       !process_read(proc, plan->vm.module->bias + state->gate_variable, &value, 1) &&
	       (value & bits) == bits;
}

static void report_shut_gate(struct plan *plan, const struct usdt_gate *gate)
{
	char who[256], *sentence = xasprintf("%s has call probes, but %s", subject(plan, who),
					     gate->cause);

	if (gate->partial) {
		plan_warn(plan, "%s", sentence);
		plan->incomplete = true;
		free(sentence);
	} else {
		plan->silence = sentence;
	}
}

/* A VM that is just starting has not read its options yet, so a shut gate may still open. One that
 * the program works can shut again, too. */
static void watch(struct plan *plan, const struct process *proc)
{
	const struct usdt_gate *gate = &((struct state *)plan->state)->known->gate;

	if (gate_variable_is_open(plan, proc)) {
		free(plan->silence);
		plan->silence = NULL;
	} else if (gate->partial && process_has_memory(proc)) {
		report_shut_gate(plan, gate);
	}
}

static void check_gate(struct plan *plan, const struct usdt_gate *gate)
{
	struct symbol symbol;

	if (binary_symbol(plan->vm.module->binary, gate->variable, &symbol))
		((struct state *)plan->state)->gate_variable = symbol.address;
	plan->watch = watch;
	if (!gate_variable_is_open(plan, plan->vm.target->process) &&
	    !usdt_gate_is_requested(gate, plan->vm.target))
		report_shut_gate(plan, gate);
	if (plan->incomplete && !plan->notice)
		plan->notice = xstrdup(plan->warnings.items[plan->warnings.count - 1]);
}

static void release(struct plan *plan)
{
	free(plan->state);
}

static int read_field(struct planner *planner, const struct usdt_site *site,
		      const struct usdt_binding *binding, enum usdt_field field,
		      struct usdt_layout *layout, struct error *err)
{
	struct binary *bin = planner->plan->vm.module->binary;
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

static int add_site(struct planner *planner, const struct usdt_mapping *mapping,
		    const struct usdt_site *site, struct error *err)
{
	struct usdt_config *config = planner->plan->config;
	struct usdt_layout layout;
	struct error cause;
	unsigned number = 0;

	memset(&layout, 0, sizeof(layout)); /* layouts are compared as bytes */
	layout.builtin = mapping->builtin;
	layout.line_is_key =
		roles[mapping->role].command != COMMAND_CALLS || !leaves_by_name(&planner->map);
	for (int field = 0; field < USDT_FIELDS; field++)
		if (mapping->fields[field].given &&
		    read_field(planner, site, &mapping->fields[field], field, &layout, &cause))
			return fail_hint(
				err, -EINVAL,
				"map another argument with --probe, or rebuild with "
				"-DSTAP_SDT_ARG_CONSTRAINT=nr, which keeps arguments in registers",
				"%s:%s at 0x%" PRIx64 " in %s: %s", site->provider, site->name,
				site->address, module_name(planner->plan->vm.module),
				cause.message);
	while (number < planner->layouts &&
	       memcmp((char *)&config->layouts[number], (char *)&layout, sizeof(layout)) != 0)
		number++;
	if (number == USDT_MAX_LAYOUTS)
		return fail(err, -E2BIG,
			    "the sites of %s:%s place their arguments in more than %d ways",
			    site->provider, site->name, USDT_MAX_LAYOUTS);
	planner->layouts += number == planner->layouts;
	config->layouts[number] = layout;
	vec_push(&planner->plan->sites, (struct site){ roles[mapping->role].program, site->address,
						       site->semaphore, number });
	return 0;
}

/* A plan covers one module, and a count from only some of a probe's sites would be wrong. */
static int check_module(const struct planner *planner, const struct usdt_mapping *mapping,
			struct error *err)
{
	const struct vm *vm = &planner->plan->vm;

	vec_each(module, &vm->target->modules)
		if (module != vm->module && module_has(module, mapping))
			return fail(err, -ENOTSUP,
				    "%s:%s is in %s, but other sites to trace are in %s, and one "
				    "run covers one file",
				    mapping->provider, mapping->name, module_name(module),
				    module_name(vm->module));
	if (!count_sites(&planner->sites, mapping))
		return fail_hint(err, planner->request->probes.count ? -ENODEV : -ENOTSUP,
				 "`vmscope info --list-probes` shows those that it has",
				 "%s has no USDT probe %s:%s", vm->target->label, mapping->provider,
				 mapping->name);
	return 0;
}

static int add_probe(struct planner *planner, const struct usdt_mapping *mapping, struct error *err)
{
	size_t wanted = count_sites(&planner->sites, mapping);
	int code = check_module(planner, mapping, err);

	if (!code && !planner->request->probes.count && planner->known->doubled &&
	    !strcmp(mapping->name, planner->known->doubled)) {
		if (wanted > 2)
			return fail(err, -ENOTSUP,
				    "%s:%s fires twice for each call, and with %zu sites vmscope "
				    "cannot tell which to leave out",
				    mapping->provider, mapping->name, wanted);
		wanted = 1;
	}
	vec_each(site, &planner->sites)
		if (!code && wanted && site_matches(site, mapping)) {
			code = add_site(planner, mapping, site, err);
			wanted--;
		}
	return code;
}

static int mark_guests(struct planner *planner, struct error *err)
{
	const struct usdt_vm *known = planner->known;
	struct usdt_config *config = planner->plan->config;
	struct symbol marker;
	char who[256];

	if (known->series &&
	    strncmp(planner->plan->vm.version, known->series, strlen(known->series)) != 0)
		return fail_hint(
			err, -ENOTSUP, "map its probes with --probe",
			"vmscope knows the call probes of %s %s only, and %s is another version",
			known->name, known->series, subject(planner->plan, who));
	if (!known->guest.marker)
		return 0;
	if (!binary_symbol(planner->plan->vm.module->binary, known->guest.marker, &marker))
		return fail_hint(
			err, -ENOTSUP, "map its probes with --probe",
			"%s lacks the symbol %s, which tells its functions from its builtins",
			subject(planner->plan, who), known->guest.marker);
	config->guest_marker = marker.address;
	memcpy(config->guest_paths, known->guest.paths, sizeof(config->guest_paths));
	vec_each(mapping, &planner->map)
		if (mapping->role == ROLE_ENTER && mapping->builtin)
			mapping->fields[USDT_CALLEE] =
				(struct usdt_binding){ .given = true,
						       .argument = known->guest.argument };
	return 0;
}

static int read_map(struct planner *planner, struct error *err)
{
	const struct request *request = planner->request;
	size_t count = 0;
	int code;

	if (request->probes.count) {
		code = usdt_map_read(&planner->map, request->probes.items, request->probes.count,
				     err);
		planner->known =
			(code ? NULL : usdt_vm_find(planner->map.items->provider)) ?: &unknown_vm;
		return code;
	}
	planner->known = known_vm_in(planner->plan->vm.module);
	if (!planner->known)
		return fail(err, -ESTALE, "%s has just changed", planner->plan->vm.module->path);
	while (planner->known->probes[count])
		count++;
	return usdt_map_read(&planner->map, planner->known->probes, count, err);
}

static int check_request(const struct planner *planner, enum command command, struct error *err)
{
	static const char *const events[COMMAND_COUNT] = {
		[COMMAND_OPS] = "opcodes", [COMMAND_CALLS] = "calls", [COMMAND_EXITS] = "side exits"
	};
	const struct request *request = planner->request;
	bool served = false, named = true;
	char who[256];

	subject(planner->plan, who);
	vec_each(mapping, &planner->map)
		if (roles[mapping->role].command == command) {
			served = true;
			named &= mapping->fields[USDT_NAME].given;
		}
	if (!served && request->probes.count)
		return fail_hint(err, -ENOTSUP,
				 "ops needs the role op, calls needs enter and leave, and exits "
				 "needs side-exit",
				 "--probe maps no probe for %s", events[command]);
	if (!served)
		return fail_hint(err, -ENOTSUP, "`vmscope info` lists what this target offers",
				 "%s has no USDT probe for %s", who, events[command]);
	if (command == COMMAND_OPS && request->by_function && !named)
		return fail_hint(err, -ENOTSUP,
				 "leave out --by function, or map a name= with --probe",
				 "the opcode probe of %s does not tell the function", who);
	if (request->trace_ops)
		return fail_hint(err, -ENOTSUP, "leave out --ops, or build the VM with vmscope.h",
				 "the USDT probes of %s give no operand stack to trace", who);
	if (planner->known->danger && request->source != SOURCE_USDT && !request->probes.count)
		return fail_hint(err, -EPERM, "--source usdt takes that risk", "%s",
				 planner->known->danger);
	return 0;
}

static int fill_plan(struct planner *planner, enum command command, struct error *err)
{
	struct plan *plan = planner->plan;
	const struct usdt_vm *known = planner->known;
	bool from_table = !planner->request->probes.count;
	size_t malformed = usdt_read_sites(plan->vm.module->binary, &planner->sites);
	int code = 0;

	if (malformed)
		return fail(err, -EINVAL,
			    "%zu USDT notes of %s are malformed, so sites may be missing",
			    malformed, plan->vm.module->path);
	plan_use(plan, "usdt", sizeof(struct usdt_config));
	plan->state = xmemdup(&(struct state){ .known = known }, sizeof(struct state));
	plan->release = release;
	plan->describe = describe;
	if (from_table && command == COMMAND_CALLS)
		code = mark_guests(planner, err);
	vec_each(mapping, &planner->map)
		if (!code &&
		    (roles[mapping->role].command == command || mapping->role == ROLE_ENABLE)) {
			code = add_probe(planner, mapping, err);
			plan->native |= mapping->fields[USDT_ADDRESS].given;
		}
	if (code)
		return code;
	if (known->danger) {
		plan->notice = xasprintf("warning: %s", known->danger);
		plan_warn(plan, "%s", known->danger);
	}
	if (command == COMMAND_CALLS && known->caveat)
		plan_warn(plan, "%s", known->caveat);
	if (command == COMMAND_CALLS && known->gate.cause)
		check_gate(plan, &known->gate);
	return 0;
}

static int plan_probes(struct plan *plan, const struct request *request, struct error *err)
{
	enum command command = request->command == COMMAND_TRACE ? COMMAND_CALLS : request->command;
	struct planner planner = { .plan = plan, .request = request };
	int code = read_map(&planner, err) ?: check_request(&planner, command, err) ?: fill_plan(&planner, command, err);

	vec_free(&planner.map);
	usdt_sites_free(&planner.sites);
	return code;
}

static const struct offer offers[] = {
	{ COMMAND_OPS, SOURCE_USDT, plan_probes },
	{ COMMAND_CALLS, SOURCE_USDT, plan_probes },
	{ COMMAND_EXITS, SOURCE_USDT, plan_probes },
	{ 0 },
};

ADAPTER(usdt, .detect = detect, .offers = offers);
