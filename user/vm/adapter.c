#include "vm/adapter.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The linker gathers the ADAPTER entries between these. */
extern const struct adapter *const __start_adapters[] __attribute__((weak));
extern const struct adapter *const __stop_adapters[] __attribute__((weak));

struct match {
	const struct adapter *adapter;
	struct vm vm;
};

typedef VEC(struct match) match_list;

static void find_matches(const struct target *target, const struct request *request, bool fallback,
			 match_list *matches)
{
	for (const struct adapter *const *entry = __start_adapters; entry < __stop_adapters;
	     entry++) {
		struct match match = { *entry, { .target = target } };

		if ((*entry)->fallback != fallback || !(*entry)->detect(&match.vm, request))
			continue;
		vec_push(matches, match);
		if ((*entry)->first) {
			matches->items[matches->count - 1] = matches->items[0];
			matches->items[0] = match;
		}
	}
}

bool vm_detect(const struct target *target, const struct request *request, struct vm *vm)
{
	match_list matches = { 0 };
	bool found;

	find_matches(target, request, false, &matches);
	if (!matches.count)
		find_matches(target, request, true, &matches);
	found = matches.count > 0;
	if (found)
		*vm = matches.items[0].vm;
	vec_free(&matches);
	return found;
}

struct vm_title vm_title(const struct vm *vm)
{
	struct vm_title title;

	snprintf(title.text, sizeof(title.text), "%.180s (%s%s%s)", vm->target->label, vm->name,
		 vm->version[0] ? " " : "", vm->version);
	return title;
}

static bool suits(const struct offer *offer, const struct request *request)
{
	enum command command = request->command == COMMAND_TRACE ? COMMAND_CALLS : request->command;

	if (offer->command != command)
		return false;
	if (request->source >= 0)
		return (int)offer->source == request->source;
	if (request->probes.count)
		return offer->source == SOURCE_USDT;
	return !(command == COMMAND_OPS && offer->source == SOURCE_SAMPLE &&
		 (request->exact || request->pairs));
}

/* `code` is 1 until an offer has been tried. The error kept is that of the best source. */
static int try_offers(struct plan *plan, const match_list *matches, const struct request *request,
		      int code, struct error *err)
{
	for (enum source source = 0; source < SOURCE_COUNT; source++)
		vec_each(match, matches)
			for (const struct offer *offer = match->adapter->offers; offer->plan;
			     offer++) {
				struct error later;
				int result;

				if (offer->source != source || !suits(offer, request))
					continue;
				*plan = (struct plan){ .vm = match->vm, .source = source };
				result = offer->plan(plan, request, code > 0 ? err : &later);
				if (!result)
					return 0;
				plan_free(plan);
				code = code > 0 ? result : code;
			}
	return code;
}

static int refuse(const struct target *target, const struct request *request, const struct vm *vm,
		  struct error *err)
{
	if (!vm)
		return fail_hint(
			err, -ENODEV,
			"build it with vmscope.h (docs/sdk.md), or map its own USDT probes "
			"with --probe",
			"%s has no vmscope probes and is no VM that vmscope knows", target->label);
	return fail_hint(err, -ENOTSUP, "`vmscope info` lists what this target offers",
			 "%s has no %s%ssource for `%s`", vm_title(vm).text,
			 request->source >= 0 ? source_names[request->source] : "",
			 request->source >= 0 ? " " : "", command_names[request->command]);
}

int plan_make(struct plan *plan, const struct target *target, const struct request *request,
	      struct error *err)
{
	match_list known = { 0 }, fallbacks = { 0 };
	int code;

	*plan = (struct plan){ 0 };
	find_matches(target, request, false, &known);
	code = try_offers(plan, &known, request, 1, err);
	if (code) {
		find_matches(target, request, true, &fallbacks);
		code = try_offers(plan, &fallbacks, request, code, err);
	}
	if (code > 0) {
		const match_list *any = known.count ? &known : &fallbacks;

		code = refuse(target, request, any->count ? &any->items[0].vm : NULL, err);
	}
	vec_free(&known);
	vec_free(&fallbacks);
	return code;
}

bool plan_is_offered(const struct target *target, const struct request *request)
{
	match_list matches = { 0 };
	bool offered = false;

	find_matches(target, request, false, &matches);
	find_matches(target, request, true, &matches);
	vec_each(match, &matches)
		for (const struct offer *offer = match->adapter->offers; offer->plan; offer++)
			offered |= suits(offer, request);
	vec_free(&matches);
	return offered;
}

void plan_free(struct plan *plan)
{
	if (plan->release)
		plan->release(plan);
	vec_each(op, &plan->ops)
		free(op->name);
	vec_each(reason, &plan->reasons)
		free(*reason);
	vec_each(warning, &plan->warnings)
		free(*warning);
	vec_free(&plan->ops);
	vec_free(&plan->reasons);
	vec_free(&plan->warnings);
	vec_free(&plan->sites);
	vec_free(&plan->runs);
	free(plan->state);
	free(plan->config);
	free(plan->notice);
	free(plan->silence);
	*plan = (struct plan){ 0 };
}

void *plan_use(struct plan *plan, const char *object, size_t config_size)
{
	plan->object = object;
	plan->config_size = config_size;
	return plan->config = xcalloc(1, config_size);
}

void plan_silence(struct plan *plan, const char *why)
{
	free(plan->silence);
	plan->silence = why ? xstrdup(why) : NULL;
}

void plan_warn(struct plan *plan, const char *format, ...)
{
	char sentence[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	vec_each(known, &plan->warnings)
		if (!strcmp(*known, sentence))
			return;
	vec_push(&plan->warnings, xstrdup(sentence));
}
