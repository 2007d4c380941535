/* Finds where a thread's PyThreadState is kept. The "current" pointers will not do: they are NULL,
 * or another thread's, once the GIL is released. The right place is not published and moves between
 * releases, so it is read from the few instructions of PyGILState_GetThisThreadState(). */
#include <pthread.h>

#include "arch/eval.h"
#include "proc/tls.h"
#include "vm/cpython/cpython.h"

#define MAX_STEPS 48

/* The address of the Py_tss_t that a call or a jump hands on, whole or as its key; else 0. */
static uint64_t handed_key(const struct cpython *python, struct eval *eval, uint64_t key_offset)
{
	const struct value *argument = eval_register(eval, convention.arguments[0]);
	uint64_t address = 0;

	if (value_is_global(argument, &address) && argument->size == sizeof(pthread_key_t))
		address -= key_offset;
	else if (!value_is_number(argument, &address))
		return 0;
	return address != python->runtime.address && extent_holds(python->runtime, address)
		       ? address
		       : 0;
}

int cpython_find_slot(const struct vm *vm, struct cpython_config *config, struct error *err)
{
	const struct cpython *python = cpython_of(vm);
	uint64_t key_offset = layout_value(python->table, "Py_tss_t._key", 0), variable;
	uint64_t getter = cpython_symbol(vm, "PyGILState_GetThisThreadState");
	const struct insn *insn;
	struct eval *eval;
	int code = 0;

	if (!getter)
		return 0;
	eval = eval_open(vm->module->binary, getter, EVAL_EACH_ONCE, MAX_STEPS);
	while (!code && config->slot.kind == TLS_NONE && (insn = eval_next(eval))) {
		if (insn->kind == INSN_RETURN &&
		    value_is_thread_local(eval_register(eval, convention.result), &variable))
			code = tls_variable(vm->target, vm->module, variable, &config->slot, err);
		else if ((insn->kind == INSN_CALL || insn->kind == INSN_JUMP) &&
			 (config->key_is_created = handed_key(python, eval, key_offset)))
			config->slot = tls_key(vm->target, config->key_is_created + key_offset);
	}
	eval_close(eval);
	return code;
}
