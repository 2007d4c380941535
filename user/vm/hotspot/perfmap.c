/* HotSpot's perf map, whose names are as in Java source: "int Shop.total(int)". */
#include <string.h>

#include "jit/writers.h"
#include "vm/hotspot/names.h"

static char *function_name(const char *name)
{
	char *steady = xstrdup(name);

	hotspot_drop_serials(steady);
	if (strchr(name, '(') && strcmp(steady, name) != 0)
		return steady;
	free(steady);
	return NULL;
}

/* The launcher exports JLI_Launch, and loads the VM only once it runs. */
JIT_WRITER(hotspot, .program = "java", .library = "libj[vl][mi].so",
	   .advice = "run `jcmd PID Compiler.perfmap` once the code is compiled, and again after "
		     "it changes",
	   .function_name = function_name, .vm = "java",
	   .exports = { "JNI_CreateJavaVM", "JLI_Launch" },
	   .frame_pointer_flag = "-XX:+PreserveFramePointer",
	   .variables = { "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS" });
