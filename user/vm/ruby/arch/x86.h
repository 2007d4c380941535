/* The register that JIT_THROW_SP() reads, in bpf/vm/ruby/arch/x86.h. */
#pragma once

#include "arch/x86/registers.h"

#define RUBY_THROW_SP_REGISTER X86_RCX
