#include "output/words.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"

struct words say_count(uint64_t count)
{
	struct words words = { 0 };
	char digits[24], *end = words.text;
	int length = sprintf(digits, "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return words;
}

/* `units` are four, each a thousand of the one before. */
static struct words say_scaled(double value, const char *const *units)
{
	struct words words;
	int unit = 0;

	for (; unit < 3 && value >= 999.5; unit++)
		value /= 1000;
	snprintf(words.text, sizeof(words.text), "%.*f %s",
		 !unit || value >= 99.95 ? 0 : 1 + (value < 9.995), value, units[unit]);
	return words;
}

struct words say_duration(double ns)
{
	return say_scaled(ns, (const char *[]){ "ns", "us", "ms", "s" });
}

struct words say_bytes(uint64_t bytes)
{
	return say_scaled(bytes, (const char *[]){ "B", "kB", "MB", "GB" });
}

struct words say_share(double fraction)
{
	struct words words = { "<0.1%" };

	if (fraction <= 0 || fraction >= 0.0005)
		snprintf(words.text, sizeof(words.text), "%.1f%%", fraction * 100);
	return words;
}

double share_of(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

char *say_place(const struct frame *frame)
{
	if (frame && frame->file && frame->line)
		return xasprintf("%s:%u", frame->file, frame->line);
	if (frame && frame->file)
		return xstrdup(frame->file);
	if (frame && frame->line)
		return xasprintf("line %u", frame->line);
	return xstrdup(frame && frame->builtin ? "[builtin]" : "");
}

char *say_name(const struct frame *frame)
{
	const char *variant = frame->variant ?: "";

	if (!*variant)
		return xstrdup(frame->name);
	return xasprintf("%s%s%s", frame->name, *variant != '(' ? " " : "", variant);
}

char *say_frame(const struct frame *frame)
{
	char *name = say_name(frame), *place = say_place(frame);
	char *text = xasprintf(!*place			    ? "%s"
			       : frame->file || frame->line ? "%s (%s)"
							    : "%s %s",
			       name, place);

	free(name);
	free(place);
	return text;
}

char *say_exit(const struct row_key *key)
{
	if (key->reason && key->op)
		return xasprintf("%s: %s", key->reason, key->op);
	return xstrdup(key->reason ?: key->op ?: "[unknown]");
}

char *say_operands(const struct operands *operands)
{
	struct buffer text = { 0 };

	for (int i = 0; i < MOST_OPERANDS && operands->types[i]; i++) {
		buffer_text(&text, i ? ", " : "");
		buffer_text(&text, operands->types[i]);
		if (!i && operands->member) {
			buffer_text(&text, operands->member[0] == '@' ? " " : "#");
			buffer_text(&text, operands->member);
		}
	}
	buffer_bytes(&text, "", 1);
	return text.items;
}

char *say_activity(enum activity activity)
{
	return is_waiting(activity) ? xasprintf("waiting for %s", wait_phrases[activity])
				    : xstrdup("running");
}

char *say_thread(const struct row_key *key)
{
	return key->thread ? xasprintf("%s (thread %d)", key->thread, key->tid)
			   : xasprintf("thread %d", key->tid);
}

const char *say_subject(const struct recording *rec)
{
	if (rec->command == COMMAND_OPS)
		return rec->unit == UNIT_SAMPLES ? "opcode samples (time, not executions)"
						 : "opcode executions";
	if (rec->wall)
		return "samples of wall time";
	return rec->unit == UNIT_EXITS ? "side exits" : unit_names[rec->unit];
}

const char *say_trust(const struct target_facts *target)
{
	return target->unverified ? " (unverified build)" : "";
}

char *say_target(const struct recording *rec)
{
	const struct target_facts *target = &rec->target;
	const char *vm = target->vm ?: recording_is_mixed(rec) ? "several VMs" : "unknown VM";
	char which[40] = "";

	if (target->pid)
		snprintf(which, sizeof(which), ", PID %d", target->pid);
	else if (rec->processes.count)
		snprintf(which, sizeof(which), ", %zu process%s", rec->processes.count,
			 rec->processes.count == 1 ? "" : "es");
	return xasprintf("%s%s%s%s%s%s%s", vm, target->version ? " " : "", target->version ?: "",
			 say_trust(target), which, target->cgroup ? " in " : "",
			 target->cgroup ? basename(target->cgroup) : "");
}

char *say_title(const struct recording *rec)
{
	char *target = say_target(rec);
	char *title = xasprintf("vmscope %s: %s", command_names[rec->command], target);

	free(target);
	return title;
}

void put_printable(FILE *out, const char *text)
{
	char *printable = text_printable(text);

	fputs(printable, out);
	free(printable);
}
