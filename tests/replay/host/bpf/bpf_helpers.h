/* Found ahead of libbpf's header of this name when a BPF object is compiled for the host. It leads
 * the helpers to tests/replay/kernel.c. Any other helper still compiles, and crashes if called. */
#pragma once

#include_next <bpf/bpf_helpers.h>

#include "tests/replay/kernel.h"

#undef SEC
#define SEC(name)

/* A map's definition holds its numbers as the lengths of arrays. */
#define MAP_NUMBER(map, field) (sizeof(*(map)->field) / sizeof(int))
#define MAP_SHAPE(map)                                                            \
	(&(struct map_shape){ (map), MAP_NUMBER(map, type) == BPF_MAP_TYPE_ARRAY, \
			      MAP_NUMBER(map, max_entries), sizeof(*(map)->key),  \
			      sizeof(*(map)->value) })

#define bpf_map_lookup_elem(map, key) kernel_lookup(MAP_SHAPE(map), key)
#define bpf_map_update_elem(map, key, value, flags) kernel_update(MAP_SHAPE(map), key, value, flags)
#define bpf_map_delete_elem(map, key) kernel_delete(MAP_SHAPE(map), key)
#define bpf_loop(count, callback, context, flags) kernel_loop(count, (void *)(callback), context)
#define bpf_probe_read_user(into, size, address) kernel_read(into, size, (__u64)(address))
#define bpf_probe_read_user_str(into, size, address) \
	kernel_read_string(into, size, (__u64)(address))
#define bpf_probe_read_kernel(into, size, address) (__builtin_memcpy(into, address, size), 0L)
#define bpf_ringbuf_output(ring, record, size, flags) kernel_output(record, size)
#define bpf_ringbuf_query(ring, what) 0
#define bpf_get_current_task_btf() kernel_task()
#define bpf_task_pt_regs(task) ((long)&kernel_hit.regs)
#define bpf_get_current_pid_tgid() (kernel_hit.id)
#define bpf_get_ns_current_pid_tgid(device, inode, ids, size) \
	(*(ids) = (struct bpf_pidns_info){ kernel_hit.id, kernel_hit.id >> 32 }, 0L)
#define bpf_get_attach_cookie kernel_cookie
#define BPF_FUNC_get_attach_cookie kernel_cookie
#define bpf_get_smp_processor_id() 0
#define bpf_ktime_get_ns() 1ULL
