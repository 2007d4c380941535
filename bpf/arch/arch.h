/* The CPU that the programs are built for. Only files in a folder named arch/ name a register. */
#pragma once

#include <linux/types.h>

/* For a type of the kernel's, whose fields libbpf finds in the running kernel's BTF. */
#ifdef __bpf__
#define RELOCATED __attribute__((preserve_access_index))
#else
#define RELOCATED
#endif

#include "bpf/arch/x86.h"
