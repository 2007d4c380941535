#include "vm/v8/exits.h"

#include <string.h>
#include <sys/param.h>

#include "arch/references.h"
#include "bpf/vm/v8/abi.h"
#include "elf/functions.h"
#include "vm/deopt.h"

#define NEW_SYMBOL "_ZN2v88internal11Deoptimizer3NewEmNS0_14DeoptimizeKindEmiPNS0_7IsolateE"
#define CONSTRUCTOR_STRING "deoptimizing_throw_" /* in a check that only it makes */
#define KNOWN_REASON "not a Smi"
#define MAX_REASONS 128
#define MAX_ACCESSOR_BYTES 32

#define JIT_IS_OFF                                                                              \
	"V8's optimising compilers are off, so nothing can be deoptimised; start node without " \
	"--jitless, --no-opt or --max-opt"

#define MAX_DATA_BYTES (4 << 20)

static const char *const compiler_names[] = { "turbofan", "maglev" };

/* Deoptimizer::New() is the only caller of the constructor, unless that is inlined into it. */
static uint64_t find_new(struct binary *bin)
{
	address_list calls = { 0 };
	struct symbol symbol;
	uint64_t address;

	if (binary_symbol(bin, NEW_SYMBOL, &symbol))
		return symbol.address;
	address = function_with_string(bin, CONSTRUCTOR_STRING).address;
	deopt_nearby_calls(bin, address, &calls);
	address = calls.count == 1 ? function_around(bin, calls.items[0]).address : 0;
	vec_free(&calls);
	return address;
}

static bool points_to(struct binary *bin, uint64_t pointer, char *text, size_t size)
{
	uint64_t address;

	return !binary_read_pointer(bin, pointer, &address) && address &&
	       !binary_read_string(bin, address, text, size);
}

/* How many strings of an array come before the known reason; MAX_REASONS if it is not there. */
static size_t place_of_known_reason(struct binary *bin, uint64_t table)
{
	char reason[128];

	for (size_t i = 0; i < MAX_REASONS &&
			   points_to(bin, table + i * sizeof(uint64_t), reason, sizeof(reason));
	     i++)
		if (!strcmp(reason, KNOWN_REASON))
			return i;
	return MAX_REASONS;
}

/* The array that a function of a few instructions indexes, or 0. */
static uint64_t indexed_array(struct decoder *decoder, struct extent function)
{
	const struct insn *insn;
	uint64_t array = 0;

	for (uint64_t at = function.address;
	     function.size <= MAX_ACCESSOR_BYTES && extent_holds(function, at) &&
	     (insn = decode(decoder, at));
	     at = insn_end(insn))
		array = array ?: decode_named(decoder, insn);
	return array;
}

/* DeoptimizeReasonToString() is just before the deoptimiser. The array of the lazy reasons may run
 * on into the right one, so the one that is nearest to the known reason counts. */
static uint64_t find_reasons(struct binary *bin, uint64_t deoptimiser)
{
	struct extent nearby = deopt_nearby(bin, deoptimiser);
	struct decoder *decoder = decoder_open(bin);
	size_t nearest = MAX_REASONS, place;
	uint64_t best = 0, table;

	for (struct extent function = function_after(bin, nearby.address);
	     function.size && extent_holds(nearby, function.address);
	     function = function_after(bin, function.address))
		if ((table = indexed_array(decoder, function)) &&
		    (place = place_of_known_reason(bin, table)) < nearest) {
			nearest = place;
			best = table;
		}
	decoder_close(decoder);
	return best;
}

int v8_add_exits(struct plan *plan, const struct vm *vm, struct error *err)
{
	struct binary *bin = vm->module->binary;
	struct v8_config *config = plan->config;
	uint64_t site = find_new(bin), reasons = find_reasons(bin, site);

	if (!site || !reasons)
		return deopt_refuse_unfound(vm, site ? "the table of reasons" : "the deoptimiser",
					    err);
	vec_push(&plan->sites, (struct site){ .program = "on_deopt", .address = site });
	deopt_read_reasons(plan, bin, reasons, MAX_REASONS);
	config->lazy_reason = deopt_add_reason(plan, LAZY_REASON);
	config->wasm_reason = deopt_add_reason(plan, "WebAssembly");
	plan->native = true;
	return 0;
}

/* An entry of V8's table of flags has its type, which is 0 for a bool, and then pointers to its
 * name and to its value. Both the table and the values are in .data. */
struct v8_compilers v8_find_compilers(struct binary *bin)
{
	struct v8_compilers found = { 0 };
	struct extent data = { 0 };
	uint64_t value;
	char name[16];

	binary_section(bin, ".data", &data);
	for (uint64_t at = data.address; at < data.address + MIN(data.size, MAX_DATA_BYTES);
	     at += sizeof(value)) {
		if (binary_read_pointer(bin, at + sizeof(value), &value) ||
		    !extent_holds(data, value) || !points_to(bin, at, name, sizeof(name)))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(compiler_names); i++)
			if (!strcmp(name, compiler_names[i]))
				found.enabled[i] = value;
	}
	return found;
}

/* V8's own flags hold the outcome of the command line, NODE_OPTIONS and v8.setFlagsFromString. */
void v8_watch_compilers(struct instance *instance, const struct v8_compilers *compilers)
{
	bool any = !compilers->enabled[0];

	for (size_t i = 0; i < ARRAY_SIZE(compilers->enabled); i++) {
		uint8_t enabled = false;

		if (compilers->enabled[i] &&
		    !instance_read(instance, compilers->enabled[i], &enabled, sizeof(enabled)))
			return;
		any |= enabled;
	}
	instance_silence(instance, any ? NULL : JIT_IS_OFF);
}
