/* On the host there is one thread. */
#pragma once

#include "bpf/core/core.h"

#define THREAD_LOCAL(name, value_type)      \
	static value_type *own_##name(void) \
	{                                   \
		static value_type value;    \
		return &value;              \
	}
