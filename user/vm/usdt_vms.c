#include "vm/usdt_vms.h"

#include <stdio.h>
#include <string.h>

#include "elf/constants.h"

#define RUBY_EVENT_CALL 0x08
#define RUBY_EVENT_RETURN 0x10

static const struct usdt_vm known_vms[] = {
	{
		.name = "tcl",
		.provider = "tcl",
		/* Coroutines leave frames out of order, so each return names its function. */
		.probes = { "op=tcl:inst__start,opcode=arg0:const",
			    "enter=tcl:proc__entry,argc=arg1,leave=tcl:proc__return,name=arg0",
			    "enter=tcl:cmd__entry,argc=arg1,builtin",
			    "leave=tcl:cmd__return,name=arg0,builtin" },
		.version_marker = "8.6.",
		.version_prefix = "8.6.",
		.series = "8.6",
		.doubled = "proc__entry",
		/* From the arguments back to the command's word, to its cached resolution, to the
		 * Command, to its objProc. An imported command has the real one in its data. */
		.guest = { "TclObjInterpProc",
			   2,
			   { { { -8, 32, 0, 32 }, 4 }, { { -8, 32, 0, 40, 0, 32 }, 6 } } },
	},
	{
		.name = "php",
		.provider = "php",
		.probes = { "enter=php:function__entry,name=arg0,file=arg1,line=arg2,class=arg3",
			    "leave=php:function__return,name=arg0,file=arg1,class=arg3" },
		.version_marker = "X-Powered-By: PHP/",
		.separator = "::",
		.caveat = "PHP has no probe for builtins, and each resumption of a generator "
			  "counts as a call",
		.gate = { .variable = "zend_dtrace_enabled",
			  .bits = 1,
			  .setting = "USE_ZEND_DTRACE",
			  .cause = "they stay silent unless PHP starts with USE_ZEND_DTRACE=1" },
	},
	{
		.name = "ruby",
		.provider = "ruby",
		/* The file and line that come with a C method are its caller's. */
		.probes = { "enter=ruby:method__entry,class=arg0,name=arg1,file=arg2,line=arg3",
			    "leave=ruby:method__return,class=arg0,name=arg1,file=arg2",
			    "enter=ruby:cmethod__entry,class=arg0,name=arg1,builtin",
			    "leave=ruby:cmethod__return,class=arg0,name=arg1,builtin" },
		.version_symbol = "ruby_version",
		.separator = "#",
		.gate = { .variable = "ruby_vm_event_flags",
			  .bits = RUBY_EVENT_CALL,
			  .return_bits = RUBY_EVENT_RETURN,
			  .return_cause = "Ruby's return probe is silent, so the counts hold but "
					  "the times and the nesting do not: add :return to the "
					  "program's trace point",
			  .partial = true,
			  .cause = "those of methods written in Ruby stay silent unless the "
				   "program runs `TracePoint.new(:call, :return) {}.enable`; until "
				   "then only C methods are seen" },
	},
	{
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
	},
	{
		.name = "python",
		.provider = "python",
		/* function__entry is reached only on the path that the line probe switches on. */
		.probes = { "enter=python:function__entry,file=arg0,name=arg1,line=arg2",
			    "leave=python:function__return,enable=python:line" },
		.version_symbol = "Py_Version",
		.danger = "CPython's USDT probes kill the target with SystemError if it runs code "
			  "whose name or file name is not valid UTF-8",
		.caveat = "each resumption of a generator counts as a call, at the line where it "
			  "goes on",
	},
};

const struct usdt_vm *usdt_vm_find(const char *provider)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_vms); i++)
		if (!strcmp(known_vms[i].provider, provider))
			return &known_vms[i];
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

bool usdt_gate_is_requested(const struct usdt_gate *gate, const struct target *target)
{
	char *value = gate->setting ? target_getenv(target, gate->setting) : NULL;
	bool open = value && strtol(value, NULL, 10);

	free(value);
	for (size_t i = 0; i < ARRAY_SIZE(gate->options) && gate->options[i]; i++)
		open |= target_has_option(target, gate->options[i], gate->carriers);
	return open;
}
