/* A plan is what to load and attach for one command on one build. Nothing changes it once it is
 * made. */
#pragma once

#include "bpf/abi.h"
#include "vm/build.h"
#include "vm/interpreter.h"
#include "vm/request.h"

/* One place for a uprobe, in the VM's module. */
struct site {
	const char *program; /* the name given to PROBE() */
	uint64_t address;    /* link-time */
	uint64_t semaphore;  /* link-time, or 0 */
	uint32_t value;	     /* below 2^23; the program reads it with site_value() */
};

typedef VEC(struct site) site_list;

/* The plan's sites from `first` on, up to the next run, lie in this module. */
struct site_run {
	struct module *module;
	size_t first;
};

struct op_name {
	char *name;
	const char *tier; /* "specialized", "generic" or NULL */
};

/* Sentences for the user, from malloc. */
typedef VEC(char *) sentence_list;

/* Adds a copy, unless it is there already. */
void sentences_add(sentence_list *sentences, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void sentences_free(sentence_list *sentences);

/* The plan owns its config, names and sentences, which are all from malloc. */
struct plan {
	enum source source; /* set before the adapter is called */

	const char *object; /* the BPF object's name: see scripts/list-images */
	void *config;	    /* the value of the object's VM_CONFIG */
	size_t config_size;
	site_list sites;
	VEC(struct site_run) runs; /* empty if all sites are in the VM's module */
	const char *sampler;	   /* the name given to SAMPLER(), to run on each CPU-clock tick */

	VEC(struct op_name) ops;  /* by number */
	VEC(char *) reasons;	  /* by number */
	const char *const *types; /* of operands, by kind; a constant */
	size_t type_count;
	sentence_list warnings; /* for the report of every process of this build */
	char *notice;		/* said on stderr before tracing starts, or NULL */

	struct interpreter interpreter; /* for `stacks --native` */
	unsigned measures;		/* for `stacks`: bits of enum measure */

	bool native;	   /* its tallies hold native addresses */
	bool batched;	   /* the VM writes its own events, timed by the CPU's counter */
	bool traces_exits; /* `trace` sees side exits too */
};

/* Sets the BPF object and allocates its zeroed config. */
void *plan_use(struct plan *plan, const char *object, size_t config_size);

#define plan_warn(plan, ...) sentences_add(&(plan)->warnings, __VA_ARGS__)

/* What a count of the plan's rows is of. */
enum unit plan_unit(const struct plan *plan, enum command command);

void plan_free(struct plan *plan);
