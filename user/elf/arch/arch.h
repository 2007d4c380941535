#pragma once

#include "bpf/arch/arch.h"

#if IS_ARM64
#include "elf/arch/arm64.h"
#else
#include "elf/arch/x86.h"
#endif
