/* What a BPF program gets from the kernel, for one that was compiled for the host. */
#pragma once

#include "bpf/unwind_abi.h"
#include "vmlinux/types.h"

/* The tick or the probe's hit. */
struct hit {
	struct pt_regs regs;
	__u64 tls;
	__u64 id; /* the process's id in the upper half, the thread's in the lower */
	__u64 cookie;
};

struct map_shape {
	const void *map;
	bool is_array;
	__u32 entries; /* 1 where the loader sets the size */
	__u32 key_size, value_size;
};

/* The world of one object's programs. Zeroed `entries` are empty maps. */
struct host {
	struct hit hit;
	bool (*read)(void *context, __u64 address, void *into,
		     __u32 size);				     /* the target's memory */
	void (*take)(void *context, const void *record, __u64 size); /* from the ring */
	void *context;
	struct host_entry *entries;
	const struct unwind_row *unwind_rows; /* these two with settings.native */
	const struct unwind_region *unwind_regions;
};

/* The one whose program is running. BPF's helpers take no context, so it cannot be passed in. */
extern struct host *host;

__u32 host_entry_count(const struct host *world);
void host_empty_maps(struct host *world);

/* The key of one of the map's entries, or NULL. */
const void *host_any_key(const void *map);

void *host_lookup(const struct map_shape *shape, const void *key);
void *host_local(const void *map, __u32 size); /* the thread's own value; zeroed at first */
long host_update(const struct map_shape *shape, const void *key, const void *value, __u64 flags);
long host_delete(const struct map_shape *shape, const void *key);
long host_loop(__u32 count, long (*callback)(__u32, void *), void *context);
long host_read(void *into, __u32 size, __u64 address);
long host_read_string(void *into, __u32 size, __u64 address);
long host_output(const void *record, __u64 size);
struct task_struct *host_task(void);
__u64 host_cookie(void *ctx);
