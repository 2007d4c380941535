/* CPython's own USDT probes are never switched on. Their code encodes names as UTF-8 and ignores a
 * failure, so the next call raises SystemError. A request for them gets the same events from the
 * probes that `calls` uses anyway. */
#include <string.h>

#include "elf/usdt.h"
#include "vm/cpython/cpython.h"
#include "vm/usdt/known.h"

#define PROVIDER "python"
#define DANGER                                                                    \
	"CPython's USDT probes kill the target with SystemError if it runs code " \
	"whose name or file name is not valid UTF-8"

static const struct usdt_vm probes = {
	.name = "python",
	.provider = PROVIDER,
	.version_symbol = "Py_Version",
	.danger = DANGER,
	.unsafe = { "function__entry", "function__return", "line", "import__find__load__start",
		    "import__find__load__done" },
};

USDT_VM(probes);

static bool detect(struct vm *vm, const struct request *request)
{
	usdt_sites sites = { 0 };
	bool has_probes = false;

	if (request->source != SOURCE_USDT || request->probes.count || !cpython_detect(vm, request))
		return false;
	usdt_read_sites(vm->module->binary, &sites);
	vec_each(site, &sites)
		has_probes |= !strcmp(site->provider, PROVIDER);
	usdt_sites_free(&sites);
	return has_probes;
}

static int plan_calls(struct plan *plan, const struct vm *vm, const struct request *request,
		      struct error *err)
{
	static const char words[] =
		DANGER ", so they stay off: the same calls and returns are taken "
		       "from probes in its opcode handlers.";

	plan->notice = xstrdup(words);
	plan_warn(plan, "%s", words);
	return cpython_plan_calls(plan, vm, request, err);
}

static const struct offer offers[] = { { COMMAND_CALLS, SOURCE_USDT, .make = plan_calls }, { 0 } };

ADAPTER(cpython_usdt, .detect = detect, .offers = offers, CPYTHON_HOOKS);
