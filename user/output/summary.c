#include "output/summary.h"

#include "base/text.h"
#include "output/causes.h"
#include "output/shares.h"
#include "output/words.h"

/* Takes `text`. */
static void add_fact(fact_list *facts, const char *label, char *text)
{
	vec_push(facts, (struct fact){ label, text_printable(text) });
	free(text);
}

static char *say_causes(const cause_list *causes)
{
	char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	fputs(say_count(causes_total(causes)).text, out);
	vec_each(cause, causes)
		fprintf(out, "%s%s %s", cause == causes->items ? " (" : ", ", cause->name,
			say_count(cause->count).text);
	fputs(causes->count ? ")" : "", out);
	xmemstream_close(out);
	return text;
}

static void add_causes(fact_list *facts, const char *label, const cause_list *causes)
{
	add_fact(facts, label, say_causes(causes));
	vec_each(cause, causes)
		if (say_cause(cause->name))
			add_fact(facts, "why",
				 xasprintf("%s: %s", say_count(cause->count).text,
					   say_cause(cause->name)));
}

static char *say_accuracy(const struct recording *rec, uint64_t events)
{
	char rate[48] = "";

	if (rec->exact)
		return xstrdup("exact");
	if (rec->rate)
		snprintf(rate, sizeof(rate), " at %u Hz", rec->rate);
	return xasprintf("estimate, from %s %s seen%s, covering %s of the time",
			 say_count(events).text, unit_names[rec->unit], rate,
			 say_share(share_of(rec->covered_seconds, rec->seconds)).text);
}

static struct words say_memory(uint64_t bytes)
{
	return bytes ? say_bytes(bytes) : (struct words){ "unknown" };
}

fact_list summary_facts(const struct recording *rec)
{
	const struct target_facts *target = &rec->target;
	uint64_t events = rows_total(&rec->rows).count;
	struct shares shares = shares_of(rec);
	fact_list facts = { 0 };

	add_fact(&facts, "total",
		 xasprintf("%s %s in %s", say_count(events).text, say_subject(rec),
			   say_duration(rec->seconds * 1e9).text));
	if (shares.total)
		add_fact(&facts, "running", say_shares(&shares));
	if (shares.interpreted || shares.compiled)
		add_fact(&facts, "guest code", say_tiers(&shares));
	add_fact(&facts, "source", xstrdup(source_names[rec->source]));
	if (target->unverified)
		add_fact(&facts, "build", xstrdup(UNVERIFIED_BUILD));
	add_fact(&facts, "accuracy", say_accuracy(rec, events));
	if (rec->probe_seconds >= 0)
		add_fact(&facts, "overhead",
			 xasprintf("%s of the time was spent in probes",
				   say_share(share_of(rec->probe_seconds, rec->seconds)).text));
	add_causes(&facts, "lost", &rec->losses);
	if (rec->cuts.count)
		add_causes(&facts, "cut", &rec->cuts);
	if (target->peak_rss_bytes || rec->tracer_peak_bytes)
		add_fact(&facts, "peak memory",
			 xasprintf("target %s, tracer %s", say_memory(target->peak_rss_bytes).text,
				   say_memory(rec->tracer_peak_bytes).text));
	if (target->exit_code >= 0)
		add_fact(&facts, "exit code", xasprintf("%d", target->exit_code));
	else if (target->ended)
		add_fact(&facts, "exit code", xstrdup("unknown; the target has ended"));
	if (rec->recent.count)
		add_fact(
			&facts, "recent",
			xasprintf("ids %lu to %lu; save as JSON, then `vmscope report FILE --id K`",
				  rec->recent.items[0].id,
				  rec->recent.items[rec->recent.count - 1].id));
	vec_each(warning, &rec->warnings)
		add_fact(&facts, "warning", xstrdup(*warning));
	return facts;
}

void facts_free(fact_list *facts)
{
	vec_each(fact, facts)
		free(fact->text);
	vec_free(facts);
}

char *summary_emptiness(const struct recording *rec)
{
	const char *subject = rec->unit == UNIT_SAMPLES ? "samples" : say_subject(rec);
	uint64_t missing = add_saturating(recording_lost(rec), causes_total(&rec->cuts));

	if (missing)
		return xasprintf(
			"All %s %s that were seen are left out or lost; the summary says why.",
			say_count(missing).text, subject);
	return xasprintf("No %s were seen; the probes were live for %s.", subject,
			 say_duration(rec->covered_seconds * 1e9).text);
}

char *summary_line(const struct recording *rec)
{
	char *title = say_title(rec);
	char *line =
		xasprintf("%s; %s; %s", title, say_subject(rec), rec->exact ? "exact" : "estimate");

	free(title);
	return line;
}
