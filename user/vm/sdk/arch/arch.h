#pragma once

#include "bpf/arch/arch.h"

#if IS_ARM64
#include "vm/sdk/arch/arm64.h"
#else
#include "vm/sdk/arch/x86.h"
#endif
