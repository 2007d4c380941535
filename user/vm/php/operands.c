/* Says which opcodes work on values, and names the types of those. */
#include <fnmatch.h>

#include "vm/php/php.h"

/* By a zval's type plus one, as get_debug_type() has them. */
static const char *const types[] = { NULL,    "undefined", "null",  "bool", "bool",    "int",
				     "float", "string",	   "array", NULL,   "resource" };

/* The first that matches counts. Classes, ropes and `finally` keep other things in their slots. */
static const struct {
	const char *pattern;
	enum php_takes takes;
} takers[] = {
	{ "ZEND_INSTANCEOF", PHP_TAKES_FIRST },
	{ "ZEND_FE_*", PHP_TAKES_FIRST },
	{ "ZEND_SEND_*", PHP_TAKES_FIRST },
	{ "ZEND_SWITCH_*", PHP_TAKES_FIRST },
	{ "ZEND_MATCH", PHP_TAKES_FIRST },
	{ "ZEND_VERIFY_RETURN_TYPE", PHP_TAKES_FIRST },
	{ "ZEND_@(*STATIC*|*CLASS*|ROPE*|FAST_CALL|FAST_RET|NEW|CATCH|DISCARD*|DECLARE*|BIND*)",
	  PHP_TAKES_NONE },
	{ "ZEND_@(INIT_FCALL*|INIT_NS_*|FETCH_CONSTANT|RECV*|*FUNC_ARG)", PHP_TAKES_NONE },
	{ "ZEND_@(*_OBJ*|INIT_METHOD_CALL)", PHP_TAKES_MEMBER },
	{ "ZEND_*", PHP_TAKES_BOTH },
};

void php_describe_operands(struct plan *plan)
{
	struct php_config *config = plan->config;

	plan->types = types;
	plan->type_count = ARRAY_SIZE(types);
	for (size_t op = 0; op < config->opcodes.count && op < sizeof(config->takes); op++)
		for (size_t i = 0; i < ARRAY_SIZE(takers); i++)
			if (!fnmatch(takers[i].pattern, plan->ops.items[op].name, FNM_EXTMATCH)) {
				config->takes[op] = takers[i].takes;
				break;
			}
}
