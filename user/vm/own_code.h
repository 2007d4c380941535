/* Finds a VM's collector and its JIT compiler by the names of their functions. */
#pragma once

#include "bpf/abi.h"
#include "bpf/own_code_abi.h"
#include "elf/binary.h"

struct own_name {
	const char *prefix; /* after the part that all have in common; NULL ends the list */
	enum own_work work;
};

/* Returns the kinds of work that it found, each as 1 << work; with none, `own` is as it was. */
unsigned own_code_find(struct own_code *own, struct binary *bin, const char *common,
		       const struct own_name *names);
