/* The one interface between vmscope and a VM. An adapter recognises the VM, turns a request into a
 * plan (which BPF programs go where), and decodes the names that those programs send back. */
#pragma once

#include "bpf/abi.h"
#include "model/recording.h"
#include "proc/target.h"

/* What the user asked for. */
struct request {
	enum command command;
	int source; /* an enum source, or -1 for the best */
	bool exact;
	bool by_function, pairs; /* ops */
	bool paths;		 /* calls: by call path too */
	bool native;		 /* stacks */
	bool children;
	bool trace_exits; /* trace --on-exit */
	bool eager;	  /* trace: no event may wait in the VM, where a crash would lose it */
	bool trace_ops;	  /* trace --ops */
	unsigned depth, rate;
	const char *jit_file;
	VEC(const char *) probes; /* the values of --probe */
};

/* A recognised VM. */
struct vm {
	const struct target *target;
	struct module *module; /* where its interpreter is */
	char name[64];	       /* lower case: "python", "ruby", "lua" */
	char version[64];      /* empty if unknown */
};

/* One place for a uprobe, in the plan's module. */
struct site {
	const char *program; /* the name given to PROBE() */
	uint64_t address;    /* link-time */
	uint64_t semaphore;  /* link-time, or 0 */
	uint32_t value;	     /* below 2^23; the program reads it with site_value() */
};

/* The plan's sites from `first` on, up to the next run, lie in this module. */
struct site_run {
	struct module *module;
	size_t first;
};

/* What BPF read of one code object when it first saw it. Each part has a NUL after it. */
struct raw_code {
	uint64_t id;
	struct {
		char *bytes; /* NULL if it was not sent, or could not be read */
		size_t size;
	} parts[CODE_PARTS];
};

struct op_name {
	char *name;
	const char *tier; /* "specialized", "generic" or NULL */
};

/* The plan owns its config, names, warnings and silence, which are all from malloc. */
struct plan {
	/* Set before the adapter is called. */
	struct vm vm;
	enum source source;

	const char *object; /* NAME of bpf/NAME.bpf.c */
	void *config;	    /* the value of the object's VM_CONFIG */
	size_t config_size;
	VEC(struct site) sites;
	VEC(struct site_run) runs; /* empty if all sites are in the plan's module */
	const char *sampler;	   /* the name given to SAMPLER(), to run on each CPU-clock tick */

	VEC(struct op_name) ops; /* by number */
	VEC(char *) reasons;	 /* by number */
	VEC(char *) warnings;	 /* for the report */
	char *notice;		 /* said on stderr before tracing starts, or NULL */
	char *silence;		 /* why the probes would never fire, and the cure; or NULL */
	bool outdated;	 /* set by `watch`: the target has more to probe now, so plan again */
	bool incomplete; /* some of the probes stay silent; a warning says why */
	bool native;	 /* its tallies hold native addresses */

	void *state; /* the adapter's own, from malloc, for the functions below; any may be NULL */
	/* Names a code object, through symbols_frame(). `proc` may have ended. Without this, part 0
	 * is the name, part 1 the file, and part 2 the first line as a uint32_t. */
	const struct frame *(*describe)(struct plan *plan, const struct raw_code *code,
					const struct process *proc, struct symbols *symbols);
	/* The line at a stack frame's offset, or 0. Without this, the offset is the line. */
	uint32_t (*line)(struct plan *plan, const struct raw_code *code, uint32_t offset);
	/* Looks at the running VM, once its module is mapped and then ten times a second. It may
	 * set or clear `silence`, and add warnings and names. */
	void (*watch)(struct plan *plan, const struct process *proc);
	/* Frees what `state` points to in turn. */
	void (*release)(struct plan *plan);
};

/* One command that an adapter can serve from one source. */
struct offer {
	enum command command;
	enum source source;
	/* Fills in the plan, or says why not and the cure. Must work on a target that is not
	 * running, and must not assume that the module's bias is known. */
	int (*plan)(struct plan *plan, const struct request *request, struct error *err);
};

struct adapter {
	/* Fills in module, name and version if the target holds this VM, even a version that the
	 * offers will refuse. Every adapter sees every target, so a "no" must be quick. */
	bool (*detect)(struct vm *vm, const struct request *request);
	const struct offer *offers; /* ends with a NULL plan */
	bool first;    /* if it recognises the target, its name for the VM is the one to use */
	bool fallback; /* tried only where no other adapter can serve the request */
};

/* Registers an adapter. A VM may have several, such as one for each source. */
#define ADAPTER(id, ...)                                                                           \
	static const struct adapter id##_adapter = { __VA_ARGS__ };                                \
	static const struct adapter *const id##_entry __attribute__((used, section("adapters"))) = \
		&id##_adapter

/* Fills in the first VM that any adapter recognises; false if there is none. */
bool vm_detect(const struct target *target, const struct request *request, struct vm *vm);

struct vm_title {
	char text[320];
};

/* For messages: "PID 7 (php 8.2.7)". */
struct vm_title vm_title(const struct vm *vm);

/* The plan from the best source that can serve the request. -ENODEV means that no VM was
 * recognised. `trace` uses the offers for `calls`, and --exact leaves out sampled `ops`. */
int plan_make(struct plan *plan, const struct target *target, const struct request *request,
	      struct error *err);
void plan_free(struct plan *plan);

/* Whether any adapter of the target's VM would try to serve the request. */
bool plan_is_offered(const struct target *target, const struct request *request);

/* Sets the BPF object and allocates its zeroed config. */
void *plan_use(struct plan *plan, const char *object, size_t config_size);

/* Sets or, with NULL, clears the plan's silence. */
void plan_silence(struct plan *plan, const char *why);

/* Adds a sentence for the report, unless it is there already. */
void plan_warn(struct plan *plan, const char *format, ...) __attribute__((format(printf, 2, 3)));
