#include "output/summary.h"

#include "base/text.h"
#include "output/causes.h"
#include "output/rates.h"
#include "output/shares.h"
#include "output/words.h"

/* Takes `text`. */
static void add_fact(fact_list *facts, const char *label, char *text)
{
	vec_push(facts, (struct fact){ label, text_printable(text) });
	free(text);
}

static void add_causes(fact_list *facts, const char *label, const struct recording *rec,
		       const cause_list *causes)
{
	vec_each(cause, causes)
		add_fact(facts, label, say_cause(rec, cause));
}

static char *say_accuracy(const struct recording *rec, uint64_t events)
{
	char rate[48] = "", coverage[80] = "";

	if (rec->exact)
		return xstrdup("exact");
	if (rec->rate)
		snprintf(rate, sizeof(rate), " at %u Hz", rec->rate);
	if (rec->covered_seconds < rec->seconds)
		snprintf(coverage, sizeof(coverage), ", covering %s of the time",
			 say_share(share_of(rec->covered_seconds, rec->seconds)).text);
	return xasprintf("estimate, from %s %s seen%s%s%s", say_count(events).text,
			 unit_names[rec->unit], rate, coverage,
			 recording_has_warning(rec, GOVERNED_WARNING)
				 ? " to stay under the overhead budget; --exact counts every event"
				 : "");
}

static struct words say_memory(uint64_t bytes)
{
	return bytes ? say_bytes(bytes) : (struct words){ "unknown" };
}

fact_list summary_facts_after(const struct recording *rec, const struct recording *shown)
{
	const struct target_facts *target = &rec->target;
	uint64_t events = rows_total(&rec->rows).count;
	struct shares shares = shares_of(rec);
	fact_list facts = { 0 };

	add_fact(&facts, "total",
		 xasprintf("%s %s in %s", say_count(events).text, say_subject(rec),
			   say_duration(rec->seconds * 1e9).text));
	if (is_governed(rec) && events)
		add_fact(&facts, "true rate", say_true_rate(true_rate_of(rec)));
	if (shares.total)
		add_fact(&facts, "running", say_shares(&shares));
	if (shares.interpreted || shares.compiled)
		add_fact(&facts, "guest code", say_tiers(&shares));
	add_fact(&facts, "source", xstrdup(source_names[rec->source]));
	if (target->unverified && !(shown && shown->target.unverified))
		add_fact(&facts, "build", xstrdup(UNVERIFIED_BUILD));
	add_fact(&facts, "accuracy", say_accuracy(rec, events));
	if (rec->probe_seconds >= 0)
		add_fact(&facts, "overhead",
			 xasprintf("%s of the time was spent in probes",
				   say_share(share_of(rec->probe_seconds, rec->seconds)).text));
	if (!rec->losses.count)
		add_fact(&facts, "lost", xstrdup("0"));
	add_causes(&facts, "lost", rec, &rec->losses);
	add_causes(&facts, "cut", rec, &rec->cuts);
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
		if ((rec->exact || strcmp(*warning, GOVERNED_WARNING) != 0) &&
		    !(shown && recording_has_warning(shown, *warning)))
			add_fact(&facts, "warning", xstrdup(*warning));
	return facts;
}

fact_list summary_facts(const struct recording *rec)
{
	return summary_facts_after(rec, NULL);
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
