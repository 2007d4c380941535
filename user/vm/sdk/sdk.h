/* What the files of the SDK's adapter share. Addresses are link-time. */
#pragma once

#include "bpf/vm/sdk/abi.h"
#include "vm/adapter.h"

/* The facts of a build. */
struct sdk_build {
	uint64_t vm, process; /* of its struct sdk_vm and its struct sdk_process */
	site_list adopt;      /* attached for a moment, to let a waiting VM go on */
};

static inline const struct sdk_build *sdk_build_of(const struct vm *vm)
{
	return vm->build->facts;
}

/* An instance's state is made by `begin`, so an instance that is never loaded has none. */
extern const struct batches sdk_batches;
void sdk_poll(struct instance *instance);
void sdk_detach(struct instance *instance);
