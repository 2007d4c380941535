/* The system call that a thread is in, and what that says about its waiting. */
#pragma once

#include <stdint.h>

#include "bpf/thread_abi.h"
#include "model/activity.h"

/* NULL if it is in none, or in one that is newer than vmscope. */
const char *syscall_name(const struct thread_look *thread);

enum activity thread_activity(const struct thread_look *thread);

/* The address of the futex that it waits on, or 0. */
uint64_t thread_futex(const struct thread_look *thread);
