#include "vm/instance.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "vm/adapter.h"

static const struct adapter *adapter_of(const struct instance *instance)
{
	return instance->vm.build->adapter;
}

void instance_silence(struct instance *instance, const char *why)
{
	free(instance->status.silence);
	instance->status.silence = why ? xstrdup(why) : NULL;
}

bool instance_is_exact(const struct instance *instance)
{
	return !instance->plan->sampler && !instance->status.silence &&
	       !instance->status.incomplete;
}

bool instance_read(const struct instance *instance, uint64_t address, void *buffer, size_t size)
{
	const struct module *module = instance->vm.module;

	return instance->proc && module->mapped &&
	       !process_read(instance->proc, module->bias + address, buffer, size);
}

int instance_attach(struct instance *instance, struct error *err)
{
	const struct plan *plan = instance->plan;

	instance->config = plan->config ? xmemdup(plan->config, plan->config_size) : NULL;
	vec_each(warning, &plan->warnings)
		instance_warn(instance, "%s", *warning);
	instance->status.measures = plan->measures;
	instance->status.notice = plan->notice ? xstrdup(plan->notice) : NULL;
	return adapter_of(instance)->attach ? adapter_of(instance)->attach(instance, err) : 0;
}

void instance_poll(struct instance *instance)
{
	if (adapter_of(instance)->poll)
		adapter_of(instance)->poll(instance);
}

void instance_report(struct instance *instance, struct recording *rec)
{
	if (adapter_of(instance)->report)
		adapter_of(instance)->report(instance, rec);
}

static const struct frame *describe_plainly(const struct raw_code *code, struct symbols *symbols)
{
	struct frame frame = { 0 };

	if (!code->parts[0].bytes)
		return NULL;
	frame.name = symbols_bytes(symbols, code->parts[0].bytes, code->parts[0].size);
	if (code->parts[1].size)
		frame.file = symbols_bytes(symbols, code->parts[1].bytes, code->parts[1].size);
	if (code->parts[2].size == sizeof(frame.line))
		memcpy(&frame.line, code->parts[2].bytes, sizeof(frame.line));
	return symbols_frame(symbols, frame);
}

const struct frame *instance_describe(struct instance *instance, const struct raw_code *code,
				      struct symbols *symbols)
{
	const struct adapter *adapter = adapter_of(instance);

	return adapter->describe ? adapter->describe(instance, code, symbols)
				 : describe_plainly(code, symbols);
}

bool instance_decodes_lines(const struct instance *instance)
{
	return adapter_of(instance)->line;
}

uint32_t instance_line(struct instance *instance, const struct raw_code *code, uint32_t offset)
{
	return adapter_of(instance)->line ? adapter_of(instance)->line(instance, code, offset)
					  : offset;
}

static const char *label(const char *known, const char *kind, uint64_t number,
			 struct symbols *symbols)
{
	char numbered[48];

	if (!known)
		snprintf(numbered, sizeof(numbered), "%s_%" PRIu64, kind, number);
	return symbols_text(symbols, known ?: numbered);
}

const char *instance_op(const struct instance *instance, uint64_t number, struct symbols *symbols)
{
	const struct plan *plan = instance->plan;

	return label(number < plan->ops.count ? plan->ops.items[number].name : NULL, "op", number,
		     symbols);
}

const char *instance_reason(const struct instance *instance, uint64_t number,
			    struct symbols *symbols)
{
	const struct plan *plan = instance->plan;

	return label(number < plan->reasons.count ? plan->reasons.items[number] : NULL, "reason",
		     number, symbols);
}

void instance_detach(struct instance *instance)
{
	if (instance->state && adapter_of(instance)->detach)
		adapter_of(instance)->detach(instance);
	free(instance->state);
	free(instance->config);
	sentences_free(&instance->status.warnings);
	free(instance->status.notice);
	free(instance->status.silence);
	*instance = (struct instance){ 0 };
}

const struct batches *instance_batches(const struct instance *instance)
{
	return adapter_of(instance)->batches;
}
