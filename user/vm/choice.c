#include "vm/choice.h"

#include <errno.h>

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

static bool suits(const struct offer *offer, const struct request *request)
{
	enum command command = request->command == COMMAND_TRACE ? COMMAND_CALLS : request->command;

	if (offer->command != command)
		return false;
	if (request->wall && offer->source != SOURCE_SAMPLE) /* a VM that waits offers no stack */
		return false;
	if (request->source >= 0)
		return (int)offer->source == request->source;
	if (request->probes.count)
		return offer->source == SOURCE_USDT;
	return !(command == COMMAND_OPS && offer->source == SOURCE_SAMPLE &&
		 (request->exact || request->pairs));
}

struct search {
	struct choice *choice;
	struct builds *builds;
	const struct request *request;
	bool tried;
	enum fit fit; /* with `err`, of the best source that was tried */
	struct error *err;
};

static int check_plan(const struct plan *plan, const struct vm *vm, const struct request *request,
		      struct error *err)
{
	if (request->trace_exits && !plan->traces_exits)
		return fail_hint(err, -ENOTSUP, "`vmscope exits --last` keeps each exit's stack",
				 "--on-exit needs a VM that has the SDK, and %s has not",
				 vm->target->label);
	if (request->grain && !plan->sampler && !plan->batched)
		return fail_hint(err, -ENOTSUP, "use sampled `ops`, or a build with vmscope.h",
				 "%s: its probes do not tell an opcode's place", vm_title(vm).text);
	return 0;
}

static enum fit try_offer(const struct search *search, const struct match *match,
			  const struct offer *offer, struct error *err)
{
	const struct request *request = search->request;
	struct instance *instance = &search->choice->instance;
	struct plan *plan = &search->choice->plan;
	const struct adapter *adapter = match->adapter;
	enum fit fit = adapter->fit ? adapter->fit(&match->vm, request, err) : FIT_SERVED;

	if (fit != FIT_SERVED)
		return fit;
	*plan = (struct plan){ .source = offer->source };
	*instance =
		(struct instance){ match->vm, plan, request, .proc = match->vm.target->process };
	if (builds_find(search->builds, adapter, &instance->vm, err) ||
	    offer->make(plan, &instance->vm, request, err) ||
	    check_plan(plan, &instance->vm, request, err) || instance_attach(instance, err)) {
		choice_free(search->choice);
		return FIT_REFUSED;
	}
	return FIT_SERVED;
}

static bool try_offers(struct search *search, const match_list *matches)
{
	for (enum source source = 0; source < SOURCE_COUNT; source++)
		vec_each(match, matches)
			for (const struct offer *offer = match->adapter->offers; offer->make;
			     offer++) {
				struct error later;
				enum fit fit;

				if (offer->source != source || !suits(offer, search->request))
					continue;
				fit = try_offer(search, match, offer,
						search->tried ? &later : search->err);
				if (fit == FIT_SERVED || !search->tried)
					search->fit = fit;
				if (fit == FIT_SERVED)
					return true;
				search->tried = true;
			}
	return false;
}

static enum fit refuse(const struct target *target, const struct request *request,
		       const struct vm *vm, struct error *err)
{
	if (!vm) {
		error_set(err, "%s has no vmscope probes and is no VM that vmscope knows",
			  target->label);
		error_hint(err, "build it with vmscope.h (docs/sdk.md), or map its own USDT probes "
				"with --probe");
		return FIT_NO_VM;
	}
	error_set(err, "%s has no %s%ssource for `%s%s`", vm_title(vm).text,
		  request->source >= 0 ? source_names[request->source] : "",
		  request->source >= 0 ? " " : "", command_names[request->command],
		  request->wall ? " --wall" : "");
	error_hint(err, "`vmscope info` lists what this target offers");
	return FIT_NOT_OFFERED;
}

enum fit choice_make(struct choice *choice, struct builds *builds, const struct target *target,
		     const struct request *request, struct error *err)
{
	struct search search = { choice, builds, request, .err = err };
	match_list known = { 0 }, fallbacks = { 0 };

	*choice = (struct choice){ 0 };
	find_matches(target, request, false, &known);
	if (!try_offers(&search, &known)) {
		const match_list *any = known.count ? &known : &fallbacks;

		find_matches(target, request, true, &fallbacks);
		if (!try_offers(&search, &fallbacks) && !search.tried)
			search.fit =
				refuse(target, request, any->count ? &any->items[0].vm : NULL, err);
	}
	vec_free(&known);
	vec_free(&fallbacks);
	return search.fit;
}

void choice_free(struct choice *choice)
{
	instance_detach(&choice->instance);
	if (choice->borrowers)
		--*choice->borrowers;
	else
		plan_free(&choice->plan);
	*choice = (struct choice){ 0 };
}

enum fit choice_try(const struct target *target, const struct request *request, bool *sampled,
		    struct error *err)
{
	struct builds builds = { 0 };
	struct choice choice;
	enum fit fit = choice_make(&choice, &builds, target, request, err);

	if (sampled)
		*sampled = choice.plan.sampler;
	choice_free(&choice);
	builds_free(&builds);
	return fit;
}
