/* The running kernel's task_struct, as a BTF file of its own. libbpf would read, copy and search
 * all of the kernel's types to relocate two fields, at some 15 ms and 10 MB. */
#pragma once

/* A path for libbpf's `btf_custom_path`, valid until the exit; NULL if it cannot be made, and then
 * libbpf reads the kernel's own. Any thread may call it. */
const char *task_types_path(void);
