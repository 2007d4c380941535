/* The one interface between vmscope and a VM. An adapter recognises the VM, inspects its build,
 * plans which BPF programs go where, watches each process, and decodes the names that come back. */
#pragma once

#include "vm/batches.h"
#include "vm/threads.h"

/* How a request fits a target. */
enum fit {
	FIT_SERVED,
	FIT_NO_VM,	 /* none so far: the process may yet load one */
	FIT_NOT_OFFERED, /* the VM has nothing of the kind */
	FIT_REFUSED,	 /* it has, but this build, process or request cannot be served */
};

/* One command that an adapter can serve from one source. */
struct offer {
	enum command command;
	enum source source;
	/* Fills in the plan, or says why not and the cure. It reads vm->build and the target's
	 * files, which need not be running; what differs between processes is left to attach(). */
	int (*make)(struct plan *plan, const struct vm *vm, const struct request *request,
		    struct error *err);
};

/* Only `detect` and `offers` are needed. */
struct adapter {
	const char *name; /* set by ADAPTER() */

	/* Fills in module, name and version if the target holds this VM, even a version that will
	 * be refused. Every adapter sees every target, so a "no" must be quick. */
	bool (*detect)(struct vm *vm, const struct request *request);
	/* For an adapter whose offers do not hold for every VM that it detects. */
	enum fit (*fit)(const struct vm *vm, const struct request *request, struct error *err);

	/* Fills in what every command needs to know of the binary, such as its layout. `vm` is the
	 * first target seen with this build. `verified` starts as true. */
	int (*inspect)(struct build *build, const struct vm *vm, struct error *err);
	/* Frees what `facts` points to in turn, also after inspect() has failed. */
	void (*forget)(struct build *build);

	const struct offer *offers; /* ends with zeros */

	/* Looks at one process, or at the command line of one that has not started, and fills in
	 * the status. A layout that makes no sense of a running VM is refused here. */
	int (*attach)(struct instance *instance, struct error *err);
	/* Updates the status: once the VM's module is mapped, and then ten times a second. */
	void (*poll)(struct instance *instance);
	/* Adds what the VM has counted itself since the last call, as of the last poll. */
	void (*report)(struct instance *instance, struct recording *rec);
	/* Names a code object, through symbols_frame(). Without this, part 0 is the name, part 1
	 * the file, and part 2 the first line as a uint32_t. */
	const struct frame *(*describe)(struct instance *instance, const struct raw_code *code,
					struct symbols *symbols);
	/* The line at a stack frame's offset, or 0. Without this, the offset is the line. */
	uint32_t (*line)(struct instance *instance, const struct raw_code *code, uint32_t offset);
	/* Is asked about the threads that have run since it was last asked, up to a hundred times a
	 * second, and about each one's name at most once a second. */
	void (*threads)(struct instance *instance, struct guest_thread *threads, size_t count);
	/* Lists the tasks of a process with these threads. False if some could not be read. */
	bool (*tasks)(struct instance *instance, const struct guest_thread *threads, size_t count,
		      task_list *tasks);
	/* Frees what `state` points to in turn, also after attach() has failed. */
	void (*detach)(struct instance *instance);
	const struct batches *batches;

	bool first;    /* if it recognises the target, its name for the VM is the one to use */
	bool fallback; /* tried only where no other adapter can serve the request */
};

/* Registers an adapter. A VM may have several, such as one for each source. */
#define ADAPTER(id, ...)                                                                           \
	static const struct adapter id##_adapter = { .name = #id, __VA_ARGS__ };                   \
	static const struct adapter *const id##_entry __attribute__((used, section("adapters"))) = \
		&id##_adapter
