#include "proc/binaries.h"

#include "base/hash.h"

struct file_key {
	dev_t device;
	ino_t inode;
	struct timespec changed;
};

struct known_binary {
	struct file_key key;
	struct binary *binary;
	UT_hash_handle hh;
};

static struct file_key key_of(const struct stat *status)
{
	return (struct file_key){ status->st_dev, status->st_ino, status->st_ctim };
}

struct binary *binaries_find(struct binaries *binaries, const struct process *proc,
			     const struct mapping *map)
{
	struct known_binary *known;
	struct stat status;
	struct file_key key;

	if (mapping_status(proc, map, &status))
		return NULL;
	key = key_of(&status);
	HASH_FIND(hh, binaries->table, &key, sizeof(key), known);
	binaries->is_used = true;
	return known ? binary_share(known->binary) : NULL;
}

void binaries_add(struct binaries *binaries, struct binary *bin)
{
	struct known_binary *known = xcalloc(1, sizeof(*known));
	struct stat status = { 0 };

	fstat(binary_fd(bin), &status);
	*known = (struct known_binary){ key_of(&status), .binary = binary_share(bin) };
	HASH_ADD(hh, binaries->table, key, sizeof(known->key), known);
}

static void free_known(struct known_binary *known)
{
	binary_close(known->binary);
	free(known);
}

void binaries_tidy(struct binaries *binaries)
{
	hash_filter(binaries->table, key, known, binary_is_shared(known->binary), free_known);
	for (struct known_binary *known = binaries->table; known; known = known->hh.next)
		binary_trim(known->binary);
	binaries->is_used = false;
}

void binaries_free(struct binaries *binaries)
{
	hash_free(binaries->table, free_known);
}
