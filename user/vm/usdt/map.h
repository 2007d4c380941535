/* Which USDT probe plays which role, and what its arguments mean. The values of --probe and the
 * tables of known VMs share one syntax, which docs/usdt.md describes:
 *
 *	enter=php:function__entry,name=arg0,file=arg1,leave=php:function__return */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/mem.h"
#include "bpf/vm/usdt/abi.h"

enum usdt_role {
	ROLE_OP,
	ROLE_ENTER,
	ROLE_LEAVE,
	ROLE_SIDE_EXIT,
	ROLE_ENABLE, /* attached only to raise its semaphore, for the sake of another probe */
	ROLE_COUNT,
};

extern const char *const usdt_role_names[ROLE_COUNT];

struct usdt_binding {
	bool given;
	bool by_type; /* a text if the argument looks like a pointer, else a number */
	enum usdt_form form;
	unsigned argument;
	int length; /* the argument that holds a text's length, or -1 */
};

struct usdt_mapping {
	enum usdt_role role;
	char provider[128], name[128];
	struct usdt_binding fields[USDT_FIELDS];
	bool builtin;
};

typedef VEC(struct usdt_mapping) usdt_map;

/* Reads all values of --probe, and checks that they fit together. The error quotes the fault. */
int usdt_map_read(usdt_map *map, const char *const *values, size_t count, struct error *err);

/* The same for a caller that only wants to know whether they are well formed. */
int usdt_map_check(const char *const *values, size_t count, struct error *err);
