#pragma once

#include "bpf/arch/arch.h"

#if IS_ARM64
#include "bpf/vm/php/arch/arm64.h"
#else
#include "bpf/vm/php/arch/x86.h"
#endif
