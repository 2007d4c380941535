/* What an adapter looks at: the ELF files of a running process, or of a program that has not
 * started yet. */
#pragma once

#include "proc/binaries.h"

/* The executable or one shared library. */
struct module {
	char *path; /* as the target sees it */
	struct binary *binary;
	bool mapped;   /* whether `bias` is known */
	uint64_t bias; /* run-time address minus link-time address */
};

struct target {
	const struct process *process; /* NULL for a program that is not running */
	char *label;		       /* for messages: "PID 42", or the file's name */
	VEC(struct module) modules;    /* the executable comes first */
	char *const *argv;	       /* of a command about to be launched, else NULL */
};

int target_from_process(struct target *target, const struct process *proc, struct error *err);

/* The same, sharing its files with the other processes that `binaries` has seen. */
int target_among(struct target *target, const struct process *proc, struct binaries *binaries,
		 struct error *err);

/* A program or library, a script's interpreter, and the libraries that it links to. */
int target_from_file(struct target *target, const char *path, struct error *err);

/* Finds where a module of a target made from a file has been loaded. False if it is not yet. */
bool module_locate(struct module *module, const struct process *proc);

/* The first module that exports `name`, or NULL. */
struct module *target_find_export(const struct target *target, const char *name,
				  struct symbol *found);

/* The part of the module's path after the last slash. */
const char *module_name(const struct module *module);

/* A variable of the target's environment, or of the one that it would be launched with; to be
 * freed. NULL if unset. */
char *target_getenv(const struct target *target, const char *name);

/* Whether an argument of the target's command line starts with `prefix`. */
bool target_has_argument(const struct target *target, const char *prefix);

/* The same, or whether one of `variables`, a list that ends with NULL, holds the option. */
bool target_has_option(const struct target *target, const char *option,
		       const char *const *variables);

/* Opens a file that the target names; see process_open_file(). */
int target_open_file(const struct target *target, const char *path, struct error *err);

/* Lets look-ups in a binary find its debug file under the root of `proc`, which may be NULL and
 * else must outlive them. A target's modules have had this. */
void target_locate_debug(struct binary *bin, const char *path, const struct process *proc);

void target_free(struct target *target);
