#include "vm/usdt/known.h"

#include <stdio.h>
#include <string.h>

#include "elf/constants.h"

/* The linker gathers the USDT_VM entries between these. */
extern const struct usdt_vm *const __start_usdt_vms[] __attribute__((weak));
extern const struct usdt_vm *const __stop_usdt_vms[] __attribute__((weak));

const struct usdt_vm *usdt_vm_find(const char *provider)
{
	for (const struct usdt_vm *const *known = __start_usdt_vms; known < __stop_usdt_vms;
	     known++)
		if (!strcmp((*known)->provider, provider))
			return *known;
	return NULL;
}

/* Py_Version is a number, 0xMMmmpp..; the others are texts. */
static void version_at_symbol(const char *name, struct vm *vm)
{
	struct binary *bin = vm->module->binary;
	struct symbol symbol;
	uint8_t bytes[sizeof(uint64_t)];

	if (!binary_export(bin, name, &symbol) || binary_read(bin, symbol.address, bytes, 4))
		return;
	if (bytes[1] != '.')
		snprintf(vm->version, sizeof(vm->version), "%u.%u.%u", bytes[3], bytes[2],
			 bytes[1]);
	else if (binary_read_string(bin, symbol.address, vm->version, sizeof(vm->version)))
		vm->version[0] = '\0';
}

static void version_after_marker(const struct usdt_vm *known, struct vm *vm)
{
	char digits[32];

	if (constants_find_version(vm->module->binary, known->version_marker, digits,
				   sizeof(digits)))
		snprintf(vm->version, sizeof(vm->version), "%s%s", known->version_prefix ?: "",
			 digits);
}

void usdt_vm_version(const struct usdt_vm *known, struct vm *vm)
{
	if (known->version_symbol)
		version_at_symbol(known->version_symbol, vm);
	else
		version_after_marker(known, vm);
}
