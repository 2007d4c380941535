/* What the SDK's ABI fixes on x86-64. */
#pragma once

/* Each probe has one argument, in the register that holds a function's first. */
#define SDK_PROBE_ARGUMENTS "8@%rdi"
