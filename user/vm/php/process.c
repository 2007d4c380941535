/* What the loader reads of a running PHP. It has no way to the globals of a thread-safe one. */
#include <errno.h>

#include "vm/php/php.h"

static bool is_thread_safe(const struct php_config *config)
{
	return config->resources.kind != TLS_NONE;
}

bool php_has_started(const struct instance *instance)
{
	const struct php_config *config = instance->config;
	uint64_t place = is_thread_safe(config) ? 0 : config->layout.globals.vm_stack, word;

	return instance_read(instance, config->globals + place, &word, sizeof(word)) && word;
}

/* The instructions that handle exceptions are set up once, and lie past the other globals that are
 * read. */
int php_check(const struct instance *instance, struct error *err)
{
	const struct php_config *config = instance->config;
	const struct php_layout *layout = &config->layout;
	uint64_t first = config->globals + layout->globals.exception_op + layout->op.opcode;
	uint8_t opcode;

	for (uint64_t i = 0; !is_thread_safe(config) && i < layout->exception_ops; i++)
		if (instance_read(instance, first + i * layout->op.size, &opcode, sizeof(opcode)) &&
		    opcode != config->opcodes.handles_exception)
			return fail_hint(err, -ENOTSUP, PHP_LAYOUT_CURE,
					 "%s: its memory does not fit vmscope's layout",
					 vm_title(&instance->vm).text);
	return 0;
}
