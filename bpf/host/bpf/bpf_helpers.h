/* Found ahead of libbpf's header of this name when a BPF object is compiled for the host. It leads
 * the helpers to user/host/helpers.c. Any other helper still compiles, and crashes if called. */
#pragma once

#include_next <bpf/bpf_helpers.h>

#include "host/helpers.h"

#undef SEC
#define SEC(name)

/* A map's definition holds its numbers as the lengths of arrays. */
#define MAP_NUMBER(map, field) (sizeof(*(map)->field) / sizeof(int))
#define MAP_SHAPE(map)                                                            \
	(&(struct map_shape){ (map), MAP_NUMBER(map, type) == BPF_MAP_TYPE_ARRAY, \
			      MAP_NUMBER(map, max_entries), sizeof(*(map)->key),  \
			      sizeof(*(map)->value) })

#define bpf_map_lookup_elem(map, key) host_lookup(MAP_SHAPE(map), key)
#define bpf_map_update_elem(map, key, value, flags) host_update(MAP_SHAPE(map), key, value, flags)
#define bpf_map_delete_elem(map, key) host_delete(MAP_SHAPE(map), key)
#define bpf_loop(count, callback, context, flags) host_loop(count, (void *)(callback), context)
#define bpf_probe_read_user(into, size, address) host_read(into, size, (__u64)(address))
#define bpf_probe_read_user_str(into, size, address) host_read_string(into, size, (__u64)(address))
#define bpf_probe_read_kernel(into, size, address) (__builtin_memcpy(into, address, size), 0L)
#define bpf_ringbuf_output(ring, record, size, flags) host_output(record, size)
#define bpf_ringbuf_query(ring, what) 0
#define bpf_get_current_task_btf() host_task()
#define bpf_task_pt_regs(task) ((long)&host->hit.regs)
#define bpf_get_current_pid_tgid() (host->hit.id)
#define bpf_get_ns_current_pid_tgid(device, inode, ids, size) \
	(*(ids) = (struct bpf_pidns_info){ host->hit.id, host->hit.id >> 32 }, 0L)
#define bpf_get_current_comm(into, size) (__builtin_memset(into, 0, size), 0L)
#define bpf_get_attach_cookie host_cookie
#define BPF_FUNC_get_attach_cookie host_cookie
#define bpf_get_smp_processor_id() 0
#define bpf_ktime_get_ns() 1ULL
