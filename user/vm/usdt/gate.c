#include "vm/usdt/gate.h"

/* Whether the target's options or environment open the gate. */
static bool is_requested(const struct usdt_gate *gate, const struct target *target)
{
	char *value = gate->setting ? target_getenv(target, gate->setting) : NULL;
	bool open = value && strtol(value, NULL, 10);

	free(value);
	for (size_t i = 0; i < ARRAY_SIZE(gate->options) && gate->options[i]; i++)
		open |= target_has_option(target, gate->options[i], gate->carriers);
	return open;
}

static bool variable_has(const struct gate_watch *watch, const struct instance *instance,
			 uint8_t bits)
{
	uint8_t value;

	return watch->variable && instance_read(instance, watch->variable, &value, 1) &&
	       (value & bits) == bits;
}

static void report_shut(const struct usdt_gate *gate, struct instance *instance)
{
	char *sentence =
		xasprintf("%s has call probes, but %s", vm_title(&instance->vm).text, gate->cause);

	if (gate->partial) {
		instance_warn(instance, "%s", sentence);
		instance->status.incomplete = true;
		instance->status.notice = instance->status.notice ?: xstrdup(sentence);
	} else {
		instance_silence(instance, sentence);
	}
	free(sentence);
}

/* A VM that is just starting has not read its options yet, so a shut gate may still open. Some can
 * shut again, too. */
void gate_poll(const struct gate_watch *watch, struct instance *instance)
{
	const struct usdt_gate *gate = watch->gate;

	if (!gate)
		return;
	if (variable_has(watch, instance, gate->bits)) {
		instance_silence(instance, NULL);
		if (gate->return_bits && !variable_has(watch, instance, gate->return_bits))
			instance_warn(instance, "%s", gate->return_cause);
	} else if (gate->partial && process_has_memory(instance->proc)) {
		report_shut(gate, instance);
	}
}

void gate_attach(struct gate_watch *watch, const struct usdt_gate *gate, struct instance *instance)
{
	struct symbol symbol;

	watch->gate = gate;
	if (binary_symbol(instance->vm.module->binary, gate->variable, &symbol))
		watch->variable = symbol.address;
	if (!variable_has(watch, instance, gate->bits) && !is_requested(gate, instance->vm.target))
		report_shut(gate, instance);
	else if (instance->proc)
		gate_poll(watch, instance);
}
