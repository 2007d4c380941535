#pragma once

#include "bpf/arch/arch.h"

#if IS_ARM64
#include "bpf/vm/v8/arch/arm64.h"
#else
#include "bpf/vm/v8/arch/x86.h"
#endif
