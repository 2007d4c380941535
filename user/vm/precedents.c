#include "vm/precedents.h"

#include <sys/stat.h>

#include "base/hash.h"

#define MAX_PRECEDENTS 64

struct precedent {
	uint64_t files;
	size_t module; /* the VM's, among the target's */
	struct vm vm;
	struct plan plan;
	unsigned borrowers;
};

static uint64_t hash_files(const struct target *target)
{
	uint64_t hash = 0;

	vec_each(module, &target->modules) {
		struct stat status = { 0 };

		fstat(binary_fd(module->binary), &status);
		hash = hash * 0x9e3779b97f4a7c15ULL +
		       hash_bytes((const uint64_t[]){ status.st_dev, status.st_ino,
						      status.st_ctim.tv_sec,
						      status.st_ctim.tv_nsec },
				  4 * sizeof(uint64_t));
	}
	return hash;
}

static void lend(struct precedent *precedent, struct choice *choice)
{
	choice->plan = precedent->plan;
	choice->borrowers = &precedent->borrowers;
	precedent->borrowers++;
}

static bool follow(struct precedent *precedent, struct choice *choice, const struct target *target,
		   const struct request *request)
{
	struct error ignored;

	*choice = (struct choice){ .instance = { precedent->vm, &choice->plan, request,
						 .proc = target->process } };
	choice->instance.vm.target = target;
	choice->instance.vm.module = &target->modules.items[precedent->module];
	lend(precedent, choice);
	if (!instance_attach(&choice->instance, &ignored))
		return true;
	choice_free(choice);
	return false;
}

static void free_precedent(struct precedent *precedent)
{
	plan_free(&precedent->plan);
	free(precedent);
}

static bool make_room(struct precedents *precedents)
{
	for (size_t i = 0; precedents->all.count == MAX_PRECEDENTS && i < MAX_PRECEDENTS; i++)
		if (!precedents->all.items[i]->borrowers) {
			free_precedent(precedents->all.items[i]);
			precedents->all.items[i] = precedents->all.items[--precedents->all.count];
		}
	return precedents->all.count < MAX_PRECEDENTS;
}

/* A plan for probes, or a fallback's, may rest on the process's arguments too. */
static void keep(struct precedents *precedents, struct choice *choice, uint64_t files)
{
	const struct vm *vm = &choice->instance.vm;
	struct precedent *precedent;

	if (!choice->plan.sampler || choice->plan.sites.count || vm->build->adapter->fallback ||
	    !make_room(precedents))
		return;
	precedent = xcalloc(1, sizeof(*precedent));
	*precedent = (struct precedent){ files, vm->module - vm->target->modules.items, *vm,
					 .plan = choice->plan };
	vec_push(&precedents->all, precedent);
	lend(precedent, choice);
}

enum fit precedents_choose(struct precedents *precedents, struct choice *choice,
			   struct builds *builds, const struct target *target,
			   const struct request *request, struct error *err)
{
	uint64_t files = hash_files(target);
	enum fit fit;

	vec_each(precedent, &precedents->all)
		if ((*precedent)->files == files && (*precedent)->module < target->modules.count &&
		    follow(*precedent, choice, target, request))
			return FIT_SERVED;
	fit = choice_make(choice, builds, target, request, err);
	if (fit == FIT_SERVED)
		keep(precedents, choice, files);
	return fit;
}

void precedents_free(struct precedents *precedents)
{
	vec_each(precedent, &precedents->all)
		free_precedent(*precedent);
	vec_free(&precedents->all);
}
