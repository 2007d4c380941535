/* What the PHP adapter's parts share. A build's facts are a struct php_config. */
#pragma once

#include "bpf/vm/php/abi.h"
#include "vm/adapter.h"
#include "vm/layout.h"

/* Exported by every PHP, and by nothing else. */
#define PHP_MARK "zend_get_opcode_name"

#define PHP_LAYOUT_CURE "use a release build of PHP, or make a table for this one: see docs/php.md"

/* layout.c */

/* False if the table lacks a row, or has one past what the programs read. */
bool php_layout_fill(const struct layout_table *table, struct php_layout *layout);

/* Fills in the layout and the place of the globals, from a table and the engine's own code. */
int php_find_layout(const struct vm *vm, struct php_config *config, bool *verified,
		    struct error *err);

/* opcodes.c */

/* Appends their names, by number. Numbers that are not in use get a stand-in. */
bool php_name_opcodes(struct binary *bin, struct plan *plan);

/* The number of one, or PHP_NO_OPCODE. */
uint32_t php_opcode(const struct plan *named, const char *name);

bool php_find_opcodes(struct binary *bin, struct php_opcodes *opcodes);

/* process.c */

/* Whether its first request has begun, so that its settings are in force. */
bool php_has_started(const struct instance *instance);

/* Refuses a layout that makes no sense of a running PHP. */
int php_check(const struct instance *instance, struct error *err);

/* names.c */

const struct frame *php_describe(struct instance *instance, const struct raw_code *code,
				 struct symbols *symbols);

/* jit.c */

enum php_jit {
	PHP_JIT_UNKNOWN,
	PHP_JIT_OFF,
	PHP_JIT_FUNCTIONS,
	PHP_JIT_TRACES,
};

/* The file that holds the JIT: PHP itself, OPcache's, or NULL. */
struct module *php_jit_module(const struct target *target);

/* Memory in which all code is the JIT's; `in_use` if it has any. */
struct extent php_jit_buffer(const struct process *proc, bool *in_use);

/* The link-time address of the JIT's settings in its module; 0 if each thread has its own. */
uint64_t php_jit_settings(struct binary *bin);

enum php_jit php_jit_mode(const struct instance *instance, uint64_t settings);

/* exits.c */

int php_plan_exits(struct plan *plan, const struct vm *vm, const struct request *request,
		   struct error *err);
void php_attach_exits(struct instance *instance);
void php_poll_exits(struct instance *instance);

/* operands.c */

void php_describe_operands(struct plan *plan);

/* stacks.c */

void php_plan_stacks(struct plan *plan, const struct vm *vm, const struct request *request);

/* For a process whose JIT is on. */
void php_follow_jit(struct instance *instance);

/* calls.c */

int php_plan_calls(struct plan *plan, const struct vm *vm, const struct request *request,
		   struct error *err);

/* adapter.c */

/* An instance's state. */
struct php_state {
	bool checked;
	unsigned looks; /* at its mappings, since it started */
	uint64_t jit_settings;
};

/* Sets the BPF object, its config and the opcodes' names. */
struct php_config *php_plan(struct plan *plan, const struct vm *vm, const char *object);
