/* What the SDK's ABI fixes on arm64. */
#pragma once

#define SDK_PROBE_ARGUMENTS "8@x0"
