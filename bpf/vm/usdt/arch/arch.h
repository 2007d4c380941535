#pragma once

#include "bpf/arch/arch.h"

#if IS_ARM64
#include "bpf/vm/usdt/arch/arm64.h"
#else
#include "bpf/vm/usdt/arch/x86.h"
#endif
