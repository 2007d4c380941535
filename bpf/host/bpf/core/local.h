/* Takes the place of bpf/core/local.h on the host. */
#pragma once

#include "bpf/core/core.h"

#define THREAD_LOCAL(name, value_type)                                \
	static char local_##name;                                     \
	static value_type *own_##name(void)                           \
	{                                                             \
		return host_local(&local_##name, sizeof(value_type)); \
	}
