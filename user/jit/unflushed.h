/* V8 and CPython write their jitdump through stdio and never flush it, so the newest records, which
 * describe the hottest code, can stay in the VM's memory for as long as it runs. This reads them
 * there. It knows glibc's streams only. */
#pragma once

#include "jit/input.h"
#include "proc/process.h"

/* Extends `input`, which has just been polled, with what the process has buffered for that file.
 * `stream_list` is the address of its _IO_list_all. */
void unflushed_read(const struct process *proc, uint64_t stream_list, struct input *input);
