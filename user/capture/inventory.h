/* Which VMs some processes hold, and what each offers. Nothing is attached. */
#pragma once

#include "capture/options.h"

struct held_vm {
	pid_t pid;
	const char *program;	  /* as ps shows it */
	const char *vm, *version; /* NULL if it holds none, or could not be read */
	const char *failure;	  /* why it could not, or NULL */
	bool unverified;
	struct {
		int source; /* -1 if there is none */
		const char *reason;
	} commands[COMMAND_COUNT];
};

struct inventory {
	struct symbols symbols; /* has the texts */
	const char *cgroup;
	VEC(struct held_vm) processes; /* by PID */
};

/* Of the options' cgroup or PIDs. */
void inventory_take(struct inventory *inventory, const struct capture_options *options);
void inventory_free(struct inventory *inventory);
