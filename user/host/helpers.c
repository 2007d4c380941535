#include "host/helpers.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

#define MAX_KEY_BYTES 64

struct entry_key {
	const void *map;
	char bytes[MAX_KEY_BYTES];
};

struct host_entry {
	struct entry_key key;
	void *value; /* a block of its own, so that ASan sees an overrun */
	UT_hash_handle hh;
};

struct host *host;

static void free_entry(struct host_entry *entry)
{
	free(entry->value);
	free(entry);
}

void host_empty_maps(struct host *world)
{
	hash_free(world->entries, free_entry);
}

__u32 host_entry_count(const struct host *world)
{
	return HASH_COUNT(world->entries);
}

const void *host_any_key(const void *map)
{
	for (const struct host_entry *entry = host->entries; entry; entry = entry->hh.next)
		if (entry->key.map == map)
			return entry->key.bytes;
	return NULL;
}

static struct host_entry *find_entry(const struct map_shape *shape, const void *key, bool create)
{
	struct entry_key wanted;
	struct host_entry *entry;

	if (shape->key_size > MAX_KEY_BYTES)
		abort();
	memset(&wanted, 0, sizeof(wanted));
	wanted.map = shape->map;
	memcpy(wanted.bytes, key, shape->key_size);
	HASH_FIND(hh, host->entries, &wanted, sizeof(wanted), entry);
	if (entry || !create)
		return entry;
	entry = xcalloc(1, sizeof(*entry));
	*entry = (struct host_entry){ .key = wanted, .value = xcalloc(1, shape->value_size) };
	HASH_ADD(hh, host->entries, key, sizeof(wanted), entry);
	return entry;
}

void *host_lookup(const struct map_shape *shape, const void *key)
{
	bool exists = shape->is_array && *(const __u32 *)key < shape->entries;
	struct host_entry *entry = find_entry(shape, key, exists);

	return entry ? entry->value : NULL;
}

void *host_local(const void *map, __u32 size)
{
	const struct map_shape shape = { map, .key_size = sizeof(host->hit.id),
					 .value_size = size };

	return find_entry(&shape, &host->hit.id, true)->value;
}

long host_update(const struct map_shape *shape, const void *key, const void *value, __u64 flags)
{
	bool exists = host_lookup(shape, key);

	if (flags == (exists ? BPF_NOEXIST : BPF_EXIST))
		return exists ? -EEXIST : -ENOENT;
	memcpy(find_entry(shape, key, true)->value, value, shape->value_size);
	return 0;
}

long host_delete(const struct map_shape *shape, const void *key)
{
	struct host_entry *entry = find_entry(shape, key, false);

	if (!entry)
		return -ENOENT;
	HASH_DEL(host->entries, entry);
	free_entry(entry);
	return 0;
}

long host_loop(__u32 count, long (*callback)(__u32, void *), void *context)
{
	for (__u32 i = 0; i < count; i++)
		if (callback(i, context))
			return i + 1;
	return count;
}

long host_read(void *into, __u32 size, __u64 address)
{
	if (host->read(host->context, address, into, size))
		return 0;
	memset(into, 0, size);
	return -EFAULT;
}

long host_read_string(void *into, __u32 size, __u64 address)
{
	char *text = into;

	for (__u32 i = 0; i < size; i++) {
		text[i] = '\0';
		if (i + 1 < size && host_read(text + i, 1, address + i)) {
			memset(into, 0, size);
			return -EFAULT;
		}
		if (!text[i])
			return i + 1;
	}
	return 0;
}

long host_output(const void *record, __u64 size)
{
	host->take(host->context, record, size);
	return 0;
}

struct task_struct *host_task(void)
{
	static struct task_struct task;

	TASK_TLS(&task) = host->hit.tls;
	return &task;
}

__u64 host_cookie(void *ctx)
{
	(void)ctx;
	return host->hit.cookie;
}
