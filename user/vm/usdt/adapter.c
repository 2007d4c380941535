/* The adapter for VMs' own USDT probes: those in the table of known VMs, or any that --probe maps.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "elf/usdt.h"
#include "vm/usdt/sites.h"

/* For a VM that only --probe describes. */
static const struct usdt_vm unknown_vm = { 0 };

/* `enable` serves them all. */
static const enum command role_commands[ROLE_COUNT] = {
	[ROLE_OP] = COMMAND_OPS,       [ROLE_ENTER] = COMMAND_CALLS,
	[ROLE_LEAVE] = COMMAND_CALLS,  [ROLE_SIDE_EXIT] = COMMAND_EXITS,
	[ROLE_ENABLE] = COMMAND_COUNT,
};

struct state {
	const struct usdt_vm *known;
	uint64_t gate_variable; /* link-time, or 0 */
	usdt_map map;		/* the part that serves the command */
	uint64_t code_seen;	/* mappings_code_hash() when the sites were last counted */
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
	frame = symbols_frame(symbols,
			      (struct frame){ whole, file, facts.line, .builtin = facts.builtin });
	free(whole);
	free(name);
	free(class);
	free(file);
	return frame;
}

static bool gate_variable_has(const struct plan *plan, const struct process *proc, uint8_t bits)
{
	const struct state *state = plan->state;
	uint8_t value;

	return state->gate_variable && proc && plan->vm.module->mapped &&
	       !process_read(proc, plan->vm.module->bias + state->gate_variable, &value, 1) &&
	       (value & bits) == bits;
}

static void report_shut_gate(struct plan *plan, const struct usdt_gate *gate)
{
	char *sentence =
		xasprintf("%s has call probes, but %s", vm_title(&plan->vm).text, gate->cause);

	if (gate->partial) {
		plan_warn(plan, "%s", sentence);
		plan->incomplete = true;
		free(sentence);
	} else {
		plan->silence = sentence;
	}
}

/* A VM that is just starting has not read its options yet, so a shut gate may still open. Ruby's
 * can shut again, too. */
static void watch_gate(struct plan *plan, const struct process *proc)
{
	const struct usdt_gate *gate = &((struct state *)plan->state)->known->gate;

	if (gate_variable_has(plan, proc, gate->bits)) {
		plan_silence(plan, NULL);
		if (gate->return_bits && !gate_variable_has(plan, proc, gate->return_bits))
			plan_warn(plan, "%s", gate->return_cause);
	} else if (gate->partial && process_has_memory(proc)) {
		report_shut_gate(plan, gate);
	}
}

/* A plug-in may bring more sites of a mapped probe. */
static void watch_libraries(struct plan *plan, const struct process *proc)
{
	struct state *state = plan->state;
	uint64_t code = mappings_code_hash(proc);
	struct target now;
	struct error ignored;

	if (code == state->code_seen || target_from_process(&now, proc, &ignored))
		return;
	state->code_seen = code;
	plan->outdated |= usdt_target_sites(&now, &state->map) > plan->sites.count;
	target_free(&now);
}

static void check_gate(struct plan *plan, const struct usdt_gate *gate)
{
	struct symbol symbol;

	if (binary_symbol(plan->vm.module->binary, gate->variable, &symbol))
		((struct state *)plan->state)->gate_variable = symbol.address;
	plan->watch = watch_gate;
	if (!gate_variable_has(plan, plan->vm.target->process, gate->bits) &&
	    !usdt_gate_is_requested(gate, plan->vm.target))
		report_shut_gate(plan, gate);
	else if (plan->vm.target->process)
		watch_gate(plan, plan->vm.target->process);
	if (plan->incomplete && !plan->notice)
		plan->notice = xstrdup(plan->warnings.items[plan->warnings.count - 1]);
}

static void release(struct plan *plan)
{
	vec_free(&((struct state *)plan->state)->map);
}

static int read_map(struct state *state, const struct vm *vm, const struct request *request,
		    struct error *err)
{
	size_t count = 0;
	int code;

	if (request->probes.count) {
		code = usdt_map_read(&state->map, request->probes.items, request->probes.count,
				     err);
		state->known =
			(code ? NULL : usdt_vm_find(state->map.items->provider)) ?: &unknown_vm;
		return code;
	}
	state->known = known_vm_in(vm->module);
	if (!state->known)
		return fail(err, -ESTALE, "%s has just changed", vm->module->path);
	while (state->known->probes[count])
		count++;
	return usdt_map_read(&state->map, state->known->probes, count, err);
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

static int refuse_command(const struct plan *plan, const struct request *request,
			  enum command command, struct error *err)
{
	static const char *const events[COMMAND_COUNT] = {
		[COMMAND_OPS] = "opcodes", [COMMAND_CALLS] = "calls", [COMMAND_EXITS] = "side exits"
	};

	if (request->probes.count)
		return fail_hint(err, -ENODATA,
				 "ops needs the role op, calls needs enter and leave, and exits "
				 "needs side-exit",
				 "--probe maps no probe for %s", events[command]);
	return fail_hint(err, -ENODATA, "`vmscope info` lists what this target offers",
			 "%s has no USDT probe for %s", vm_title(&plan->vm).text, events[command]);
}

static int check_probe(const struct plan *plan, const struct request *request,
		       struct usdt_mapping *mapping, struct error *err)
{
	/* With --probe, the library that holds it may yet be loaded. */
	if (!usdt_target_sites(plan->vm.target, &(usdt_map){ mapping, 1, 1 }))
		return fail_hint(err, request->probes.count ? -ENODEV : -ENOTSUP,
				 "`vmscope info --list-probes` shows those that it has",
				 "%s has no USDT probe %s:%s", plan->vm.target->label,
				 mapping->provider, mapping->name);
	if (mapping->role == ROLE_OP && request->by_function && !mapping->fields[USDT_NAME].given)
		return fail_hint(err, -ENOTSUP,
				 "leave out --by function, or map a name= with --probe",
				 "the opcode probe of %s does not tell the function",
				 vm_title(&plan->vm).text);
	return 0;
}

static int check_request(const struct plan *plan, const struct request *request, struct error *err)
{
	const struct state *state = plan->state;
	const struct usdt_vm *known = state->known;
	bool has_ops = false;
	int code = 0;

	vec_each(mapping, &state->map)
		code = code ?: check_probe(plan, request, mapping, err);
	if (code)
		return code;
	vec_each(mapping, &state->map)
		has_ops |= mapping->role == ROLE_OP;
	if (request->trace_ops && !has_ops)
		return fail_hint(err, -ENOTSUP, "leave out --ops, or build the VM with vmscope.h",
				 "the USDT probes of %s give no opcodes to trace",
				 vm_title(&plan->vm).text);
	if (request->probes.count)
		return 0;
	if (known->danger && request->source != SOURCE_USDT)
		return fail_hint(err, -EPERM, "--source usdt takes that risk", "%s", known->danger);
	if (known->series && strncmp(plan->vm.version, known->series, strlen(known->series)) != 0)
		return fail_hint(
			err, -ENOTSUP, "map its probes with --probe",
			"vmscope knows the probes of %s %s only, and %s is another version",
			known->name, known->series, vm_title(&plan->vm).text);
	return 0;
}

static void add_warnings(struct plan *plan, const struct usdt_vm *known, enum command command)
{
	if (known->danger) {
		plan->notice = xasprintf("warning: %s", known->danger);
		plan_warn(plan, "%s", known->danger);
	}
	if (command == COMMAND_CALLS && known->caveat)
		plan_warn(plan, "%s", known->caveat);
	if (command == COMMAND_CALLS && known->gate.cause)
		check_gate(plan, &known->gate);
}

static int plan_probes(struct plan *plan, const struct request *request, struct error *err)
{
	enum command command = request->command == COMMAND_TRACE ? COMMAND_CALLS : request->command;
	struct state *state = xcalloc(1, sizeof(*state));
	bool mapped = request->probes.count;
	int code;

	plan->state = state;
	plan->release = release;
	plan->describe = describe;
	plan->watch = mapped ? watch_libraries : NULL;
	code = read_map(state, &plan->vm, request, err);
	if (code)
		return code;
	if (!narrow_map(&state->map, command, request->trace_ops))
		return refuse_command(plan, request, command, err);
	code = check_request(plan, request, err);
	if (code)
		return code;
	vec_each(mapping, &state->map)
		plan->native |= mapping->fields[USDT_ADDRESS].given;
	add_warnings(plan, state->known, command);
	return usdt_place_sites(plan, &state->map, mapped ? &unknown_vm : state->known, err);
}

static const struct offer offers[] = {
	{ COMMAND_OPS, SOURCE_USDT, plan_probes },
	{ COMMAND_CALLS, SOURCE_USDT, plan_probes },
	{ COMMAND_EXITS, SOURCE_USDT, plan_probes },
	{ 0 },
};

ADAPTER(usdt, .detect = detect, .offers = offers);
