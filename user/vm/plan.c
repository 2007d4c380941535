#include "vm/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sentences_add(sentence_list *sentences, const char *format, ...)
{
	char sentence[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	vec_each(known, sentences)
		if (!strcmp(*known, sentence))
			return;
	vec_push(sentences, xstrdup(sentence));
}

void sentences_free(sentence_list *sentences)
{
	vec_each(sentence, sentences)
		free(*sentence);
	vec_free(sentences);
}

void *plan_use(struct plan *plan, const char *object, size_t config_size)
{
	plan->object = object;
	plan->config_size = config_size;
	return plan->config = xcalloc(1, config_size);
}

enum unit plan_unit(const struct plan *plan, enum command command)
{
	static const enum unit units[COMMAND_COUNT] = { [COMMAND_OPS] = UNIT_EXECUTIONS,
							[COMMAND_CALLS] = UNIT_CALLS,
							[COMMAND_EXITS] = UNIT_EXITS,
							[COMMAND_STACKS] = UNIT_SAMPLES,
							[COMMAND_TRACE] = UNIT_CALLS };

	return plan->sampler ? UNIT_SAMPLES : units[command];
}

void plan_free(struct plan *plan)
{
	vec_each(op, &plan->ops)
		free(op->name);
	vec_each(reason, &plan->reasons)
		free(*reason);
	vec_free(&plan->ops);
	vec_free(&plan->reasons);
	sentences_free(&plan->warnings);
	vec_free(&plan->sites);
	vec_free(&plan->runs);
	vec_free(&plan->interpreter.parts);
	free(plan->config);
	free(plan->notice);
	*plan = (struct plan){ 0 };
}
