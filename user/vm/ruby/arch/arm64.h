/* The register that JIT_THROW_SP() reads, in bpf/vm/ruby/arch/arm64.h. */
#pragma once

#define RUBY_THROW_SP_REGISTER 11
