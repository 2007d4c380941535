/* A build is what follows from a VM's binary. It is made once for each build id, serves every
 * process that runs that binary, and never changes. */
#pragma once

#include "proc/target.h"

struct adapter;

struct build {
	const struct adapter *adapter;
	bool verified; /* false if it is read with the layout of an older release */
	void *facts;   /* the adapter's own, from malloc; with no pointer into a target */
};

/* A VM as it was recognised in one target. */
struct vm {
	const struct target *target;
	struct module *module;	   /* where its interpreter is */
	char name[64];		   /* lower case, as in reports */
	char version[64];	   /* empty if unknown */
	const struct build *build; /* NULL in detect() and inspect() */
};

struct vm_title {
	char text[320];
};

/* For messages: "PID 7 (NAME VERSION)". */
struct vm_title vm_title(const struct vm *vm);

/* The builds met so far. Zeroed is empty. */
struct builds {
	struct known_build *table;
};

/* Sets vm->build, which the adapter inspects if it is new. A refusal is not remembered: its cause
 * may have been the process's, or have passed. */
int builds_find(struct builds *builds, const struct adapter *adapter, struct vm *vm,
		struct error *err);
void builds_free(struct builds *builds);
