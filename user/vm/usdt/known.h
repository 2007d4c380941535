/* The VMs whose own USDT probes vmscope knows. */
#pragma once

#include "vm/adapter.h"
#include "vm/usdt/map.h"

/* What must be switched on in a VM before its probes fire. */
struct usdt_gate {
	const char *variable; /* the VM's own switch: open if its first byte has all of `bits` */
	uint8_t bits;
	const char *setting;	 /* an environment variable that opens it, unless it is 0 */
	const char *options[2];	 /* options that open it... */
	const char *carriers[4]; /* ...on the command line or in one of these variables */
	bool partial;		 /* some probes fire even while it is shut */
	uint8_t return_bits;	 /* those of `variable` that the return probes need as well */
	const char *return_cause;
	const char *cause; /* completes "PID 7 (php 8.2.7) has call probes, but" */
};

struct usdt_vm {
	const char *name, *provider;
	const char *probes[5]; /* as for --probe; ends with NULL */
	/* The version is the text at a symbol, or what follows a marker in .rodata. */
	const char *version_symbol, *version_marker, *version_prefix;
	const char *series;    /* if set, the only versions that `doubled` and `guest` fit */
	const char *doubled;   /* a probe with two sites that both fire for one event */
	const char *separator; /* between a class and a name */
	bool slashed_classes;  /* "java/lang/Math" */
	const char *unsafe[6]; /* probes that are never switched on; ends with NULL */
	const char *risky;  /* a pattern for those that are, with a warning, if --probe says so */
	const char *danger; /* why */
	const char *caveat; /* for each report of calls */
	struct usdt_gate gate;
	/* For a VM whose probe for builtins fires for guest functions too; see usdt_layout. */
	struct {
		const char *marker;
		unsigned argument;
		struct usdt_path paths[USDT_PATHS];
	} guest;
};

/* Registers one, from the VM's own folder. */
#define USDT_VM(known)                                   \
	static const struct usdt_vm *const known##_entry \
		__attribute__((used, section("usdt_vms"))) = &(known)

/* NULL if the provider is not that of a known VM. */
const struct usdt_vm *usdt_vm_find(const char *provider);

/* Fills in vm->version from vm->module, if it is there. */
void usdt_vm_version(const struct usdt_vm *known, struct vm *vm);
