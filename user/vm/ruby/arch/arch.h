#pragma once

#include "bpf/arch/arch.h"

#if IS_ARM64
#include "vm/ruby/arch/arm64.h"
#else
#include "vm/ruby/arch/x86.h"
#endif
