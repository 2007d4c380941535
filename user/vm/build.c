#include "vm/build.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "vm/adapter.h"

struct build_key {
	const struct adapter *adapter;
	struct build_id id;
	off_t size; /* a stripped copy has the same id, and fewer symbols */
	/* These stand in where the linker wrote no id. */
	dev_t device;
	ino_t inode;
	struct timespec changed;
};

struct known_build {
	struct build_key key;
	struct build build;
	UT_hash_handle hh;
};

struct vm_title vm_title(const struct vm *vm)
{
	struct vm_title title;

	snprintf(title.text, sizeof(title.text), "%.180s (%s%s%s)", vm->target->label, vm->name,
		 vm->version[0] ? " " : "", vm->version);
	return title;
}

/* `key` is zeroed, padding included: it is compared as bytes. */
static void identify(struct binary *bin, struct build_key *key)
{
	struct build_id id = binary_build_id(bin);
	struct stat status = { 0 };

	fstat(binary_fd(bin), &status);
	memcpy(key->id.hex, id.hex, strlen(id.hex));
	key->size = status.st_size;
	if (id.hex[0])
		return;
	key->device = status.st_dev;
	key->inode = status.st_ino;
	key->changed = status.st_ctim;
}

static void free_known(struct known_build *known)
{
	if (known->build.facts && known->build.adapter->forget)
		known->build.adapter->forget(&known->build);
	free(known->build.facts);
	free(known);
}

int builds_find(struct builds *builds, const struct adapter *adapter, struct vm *vm,
		struct error *err)
{
	struct known_build *fresh = xcalloc(1, sizeof(*fresh)), *known;
	int code = 0;

	fresh->key.adapter = adapter;
	fresh->build = (struct build){ .adapter = adapter, .verified = true };
	identify(vm->module->binary, &fresh->key);
	HASH_FIND(hh, builds->table, &fresh->key, sizeof(fresh->key), known);
	if (!known && adapter->inspect)
		code = adapter->inspect(&fresh->build, vm, err);
	if (known || code) {
		free_known(fresh);
	} else {
		HASH_ADD(hh, builds->table, key, sizeof(fresh->key), fresh);
		known = fresh;
	}
	vm->build = known ? &known->build : NULL;
	return code;
}

void builds_free(struct builds *builds)
{
	hash_free(builds->table, free_known);
}
