#pragma once

#include "bpf/arch/arch.h"

#if IS_ARM64
#include "bpf/vm/luajit/arch/arm64.h"
#else
#include "bpf/vm/luajit/arch/x86.h"
#endif
