/* Where each thread keeps one variable. user/proc/tls.h fills this in, and tls.h reads by it. */
#pragma once

#include <linux/types.h>

enum tls_kind {
	TLS_NONE,
	TLS_STATIC,	/* `offset` from the thread pointer */
	TLS_DISTANCE,	/* the same, plus the word at `address` */
	TLS_DESCRIPTOR, /* `offset` from the variable that the descriptor at `address` is for */
	TLS_MODULE,	/* `offset` into the block of the module whose number is at `address` */
	TLS_KEY,	/* the value of the pthread key at `address` */
};

struct tls_place {
	__u64 address; /* link-time, in the plan's module */
	__s64 offset;
	__u16 kind;
	__u16 is_musl;
	__s16 blocks; /* from the thread pointer to the pointer to its table of blocks, the DTV */
	__s16 keys;   /* and to its keys' values */
};
