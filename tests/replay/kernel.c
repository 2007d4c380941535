#include "tests/replay/kernel.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "proc/process.h"
#include "tests/replay/memory.h"

#define MAX_KEY_BYTES 64

struct entry_key {
	const void *map;
	char bytes[MAX_KEY_BYTES];
};

struct entry {
	struct entry_key key;
	void *value; /* a block of its own, so that ASan sees an overrun */
	UT_hash_handle hh;
};

/* The helpers of a BPF program take no context, so this cannot be passed in. */
static struct {
	struct memory *memory;
	void (*take)(void *context, const void *record, __u64 size);
	void *context;
	struct entry *entries;
} kernel;

struct hit kernel_hit;

void kernel_begin(const struct hit *hit, struct memory *memory,
		  void (*take)(void *context, const void *record, __u64 size), void *context)
{
	kernel_hit = *hit;
	kernel.memory = memory;
	kernel.take = take;
	kernel.context = context;
}

static void free_entry(struct entry *entry)
{
	free(entry->value);
	free(entry);
}

void kernel_end(void)
{
	hash_free(kernel.entries, free_entry);
	kernel.memory = NULL;
}

const void *kernel_any_key(const void *map)
{
	for (const struct entry *entry = kernel.entries; entry; entry = entry->hh.next)
		if (entry->key.map == map)
			return entry->key.bytes;
	return NULL;
}

static struct entry *find_entry(const struct map_shape *shape, const void *key, bool create)
{
	struct entry_key wanted;
	struct entry *entry;

	if (shape->key_size > MAX_KEY_BYTES)
		abort();
	memset(&wanted, 0, sizeof(wanted));
	wanted.map = shape->map;
	memcpy(wanted.bytes, key, shape->key_size);
	HASH_FIND(hh, kernel.entries, &wanted, sizeof(wanted), entry);
	if (entry || !create)
		return entry;
	entry = xcalloc(1, sizeof(*entry));
	*entry = (struct entry){ .key = wanted, .value = xcalloc(1, shape->value_size) };
	HASH_ADD(hh, kernel.entries, key, sizeof(wanted), entry);
	return entry;
}

void *kernel_lookup(const struct map_shape *shape, const void *key)
{
	bool exists = shape->is_array && *(const __u32 *)key < shape->entries;
	struct entry *entry = find_entry(shape, key, exists);

	return entry ? entry->value : NULL;
}

long kernel_update(const struct map_shape *shape, const void *key, const void *value, __u64 flags)
{
	bool exists = kernel_lookup(shape, key);

	if (flags == (exists ? BPF_NOEXIST : BPF_EXIST))
		return exists ? -EEXIST : -ENOENT;
	memcpy(find_entry(shape, key, true)->value, value, shape->value_size);
	return 0;
}

long kernel_delete(const struct map_shape *shape, const void *key)
{
	struct entry *entry = find_entry(shape, key, false);

	if (!entry)
		return -ENOENT;
	HASH_DEL(kernel.entries, entry);
	free_entry(entry);
	return 0;
}

long kernel_loop(__u32 count, long (*callback)(__u32, void *), void *context)
{
	for (__u32 i = 0; i < count; i++)
		if (callback(i, context))
			return i + 1;
	return count;
}

long kernel_read(void *into, __u32 size, __u64 address)
{
	if (memory_read(kernel.memory, address, into, size))
		return 0;
	memset(into, 0, size);
	return -EFAULT;
}

long kernel_read_string(void *into, __u32 size, __u64 address)
{
	char *text = into;

	for (__u32 i = 0; i < size; i++) {
		text[i] = '\0';
		if (i + 1 < size && kernel_read(text + i, 1, address + i)) {
			memset(into, 0, size);
			return -EFAULT;
		}
		if (!text[i])
			return i + 1;
	}
	return 0;
}

long kernel_output(const void *record, __u64 size)
{
	kernel.take(kernel.context, record, size);
	return 0;
}

struct task_struct *kernel_task(void)
{
	static struct task_struct task;

	TASK_TLS(&task) = kernel_hit.tls;
	return &task;
}

__u64 kernel_cookie(void *ctx)
{
	(void)ctx;
	return kernel_hit.cookie;
}

/* The linker leads process_read() here, so that adapters read the snapshot too. */
__typeof__(process_read) __real_process_read, __wrap_process_read;

int __wrap_process_read(const struct process *proc, uint64_t address, void *buffer, size_t size)
{
	if (!kernel.memory)
		return __real_process_read(proc, address, buffer, size);
	return memory_read(kernel.memory, address, buffer, size) ? 0 : -EFAULT;
}
