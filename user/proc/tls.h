/* Finds where threads keep a module's thread-local variables and pthread keys, for bpf/tls.h. */
#pragma once

#include "bpf/tls_abi.h"
#include "proc/target.h"

/* `offset` is the address of an STT_TLS symbol, or what value_is_thread_local() gives. */
int tls_variable(const struct target *target, const struct module *module, uint64_t offset,
		 struct tls_place *place, struct error *err);

/* `address` is the link-time address of a pthread_key_t. */
struct tls_place tls_key(const struct target *target, uint64_t address);
