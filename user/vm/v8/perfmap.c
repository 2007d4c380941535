/* V8's perf map and jitdump, whose names are "KIND:TIER FUNCTION SCRIPT:LINE:COLUMN". */
#include <string.h>

#include "base/mem.h"
#include "jit/writers.h"

#define TIERS "~^+*" /* bytecode, baseline, Maglev and TurboFan */

static const char *const kinds[] = {
	"JS:", "Script:", "Eval:", "Function:", "LazyCompile:", "InterpretedFunction:",
};
static const char *const wasm_tiers[] = { "-liftoff", "-turbofan" };

/* An "o" before the tier is code that is entered in a loop, and a quote after it is code for one
 * closure. A function that may not be optimised has no mark at all. */
static const char *after_tier(const char *text)
{
	const char *mark = text + (*text == 'o');

	if (!*mark || !strchr(TIERS, *mark))
		return text;
	return mark + 1 + (mark[1] == '\'');
}

static size_t length_without_wasm_tier(const char *text)
{
	const char *dash = strrchr(text, '-');

	for (size_t i = 0; dash && i < ARRAY_SIZE(wasm_tiers); i++)
		if (!strcmp(dash, wasm_tiers[i]))
			return dash - text;
	return strlen(text);
}

/* The script and position stay: a perf map has nothing else to tell namesakes apart. */
static char *function_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strncmp(name, kinds[i], strlen(kinds[i])) != 0)
			continue;
		name = after_tier(name + strlen(kinds[i]));
		return xasprintf("%s%.*s", *name == ' ' ? "(anonymous)" : "",
				 (int)length_without_wasm_tier(name), name);
	}
	return NULL;
}

JIT_WRITER(v8, .program = "node*", .library = "libnode.so*",
	   .advice = "start node with --perf-prof or --perf-basic-prof",
	   .function_name = function_name, .vm = "node", .exports = { "node_module_register" },
	   .file_flags = { "--perf-", "--perf_" }, .variables = { "NODE_OPTIONS" });
