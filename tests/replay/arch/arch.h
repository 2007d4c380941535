#pragma once

#include "bpf/arch/arch.h"

#if IS_ARM64
#include "tests/replay/arch/arm64.h"
#else
#include "tests/replay/arch/x86.h"
#endif
