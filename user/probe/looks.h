/* Looks at every thread of one process, without stopping or waking any. */
#pragma once

#include "bpf/thread_abi.h"
#include "proc/process.h"

struct looks;

typedef VEC(struct thread_look) look_list;

/* Loads the program that all looks share, which takes as long as reading the kernel's BTF. Any
 * thread may do so ahead of looks_open(). 0, or a negative errno. */
int looks_load(void);

/* `proc` must outlive it. NULL on failure. */
struct looks *looks_open(const struct process *proc, struct error *err);

/* Replaces the list's contents. It is empty once the process has ended. */
void looks_take(struct looks *looks, look_list *threads);

void looks_close(struct looks *looks);
