/* The USDT probes of HotSpot. */
#include "vm/usdt/known.h"

static const struct usdt_vm probes = {
	.name = "java",
	.provider = "hotspot",
	.probes = { "enter=hotspot:method__entry,class=arg1:arg2,name=arg3:arg4",
		    "leave=hotspot:method__return,class=arg1:arg2,name=arg3:arg4" },
	.version_marker = "Server VM (",
	.separator = ".",
	.slashed_classes = true,
	.gate = { .variable = "DTraceMethodProbes",
		  .bits = 1,
		  .options = { "-XX:+DTraceMethodProbes", "-XX:+ExtendedDTraceProbes" },
		  .carriers = { "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS" },
		  .cause = "they stay silent unless Java starts with "
			   "-XX:+DTraceMethodProbes, which slows it even while untraced" },
};

USDT_VM(probes);
