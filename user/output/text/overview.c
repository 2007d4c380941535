/* The first look, in plain words. It never takes more than 24 lines: each part has a limit, and
 * each line is cut to the width. */
#include "output/overview.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "model/sources.h"
#include "output/breakdown.h"
#include "output/shares.h"
#include "output/words.h"

#define USUAL_COLUMNS 80
#define MOST_COLUMNS 100
#define HOT_LINES 5
#define TOP_EXITS 3
#define MOST_STATES 3
#define MARGIN_COLUMNS 14 /* an entry's share, and the gaps */
#define LEAST_NAME_COLUMNS 20
#define PLACE_COLUMNS 28
#define LEAST_SHARE 0.005
#define NOTABLE_SHARE 0.2
#define STORM_RATE 1000 /* exits a second; at some microseconds each, fewer cannot matter */

struct screen {
	FILE *out;
	size_t columns;
	const struct render_options *options;
	const struct overview *overview;
	struct thread_time time;
	struct shares shares;
	enum activity commonest;
};

static __attribute__((format(printf, 2, 3))) void put_line(const struct screen *screen,
							   const char *format, ...)
{
	char raw[2048], *text;
	va_list args;
	size_t size;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	text = text_printable(raw);
	for (size = strlen(text); size && text[size - 1] == ' ';)
		text[--size] = '\0';
	if (text_width(text) > screen->columns)
		fprintf(screen->out, "%.*s...\n", (int)text_fit(text, screen->columns - 3), text);
	else
		fprintf(screen->out, "%s\n", text);
	free(text);
}

/* Takes `text`. */
static void put_wrapped(const struct screen *screen, char *text, unsigned most_lines)
{
	char *line = text;

	for (unsigned done = 1; line; done++) {
		size_t room = screen->columns - strlen("  ");
		char *rest =
			done < most_lines && strlen(line) > room ? memrchr(line, ' ', room) : NULL;

		if (rest)
			*rest++ = '\0';
		put_line(screen, "%s%s", line == text ? "" : "  ", line);
		line = rest;
	}
	free(text);
}

/* Takes `raw`, and gives its end in exactly so many columns: names and paths differ at the end. */
static char *column(char *raw, size_t columns)
{
	char *text = text_printable(raw), *cell;
	size_t width = text_width(text);
	const char *end = text;

	if (width > columns) {
		end += text_fit(text, width - columns + 3);
		if (text_width(end) + 3 > columns) /* a wide character was on the edge */
			end += text_fit(end, 2);
		width = text_width(end) + 3;
	}
	cell = xasprintf("%s%s%*s", end == text ? "" : "...", end, (int)(columns - width), "");
	free(text);
	free(raw);
	return cell;
}

static char *say_short_place(const struct frame *frame)
{
	struct frame brief = *frame;

	if (frame->file && *basename(frame->file))
		brief.file = basename(frame->file);
	return say_place(&brief);
}

/* A list's names and places, in columns as wide as its widest. */
struct entry {
	double share;
	const struct frame *frame;
	char *note;
};

static char *entry_name(const struct entry *entry)
{
	return xstrdup(entry->frame ? entry->frame->name : "[no guest code]");
}

static char *entry_place(const struct entry *entry)
{
	return entry->frame ? say_short_place(entry->frame) : xstrdup("");
}

static size_t wider(size_t width, char *raw, size_t most)
{
	char *text = text_printable(raw);

	width = MAX(width, MIN(text_width(text), most));
	free(text);
	free(raw);
	return width;
}

/* Frees the notes. */
static void put_entries(const struct screen *screen, struct entry *entries, size_t count)
{
	size_t names = 0, places = 0, notes = 0, rest;

	for (size_t i = 0; i < count; i++) {
		places = wider(places, entry_place(&entries[i]), PLACE_COLUMNS);
		notes = wider(notes, xstrdup(entries[i].note), screen->columns);
	}
	rest = screen->columns - MIN(screen->columns, MARGIN_COLUMNS + places + notes);
	for (size_t i = 0; i < count; i++)
		names = wider(names, entry_name(&entries[i]), MAX(rest, LEAST_NAME_COLUMNS));
	for (size_t i = 0; i < count; i++) {
		char *name = column(entry_name(&entries[i]), names);
		char *place = column(entry_place(&entries[i]), places);

		put_line(screen, "  %6s  %s  %s  %s", say_share(entries[i].share).text, name, place,
			 entries[i].note);
		free(name);
		free(place);
		free(entries[i].note);
	}
}

static double share_in(const struct screen *screen, enum activity activity)
{
	return share_of(screen->time.by_activity[activity], screen->time.total);
}

static double share_of_running(const struct screen *screen, enum share share)
{
	return share_of((double)screen->shares.samples[share], (double)screen->shares.total);
}

static enum activity commonest(const double *by_activity)
{
	enum activity most = ACTIVITY_RUNNING;

	for (enum activity activity = most; activity < ACTIVITY_COUNT; activity++)
		if (by_activity[activity] > by_activity[most])
			most = activity;
	return most;
}

static char *say_verdict(const struct screen *screen)
{
	const char *phrase = wait_phrases[screen->commonest];
	double cpus = screen->overview->cpus;

	if (!screen->time.total && screen->overview->profile->command == COMMAND_CALLS && cpus >= 0)
		return xstrdup(cpus >= 0.5 ? "It is mostly running." : "It is mostly waiting.");
	if (!screen->time.total)
		return xstrdup(
			"Nothing was seen: it ran no guest code, or the look was too short.");
	if (screen->time.is_stuck)
		return xasprintf("It is idle or stuck: every look found it waiting for %s.",
				 phrase);
	if (screen->commonest <= WAIT_CPU && share_in(screen, WAIT_CPU) >= NOTABLE_SHARE)
		return xstrdup("It is short of CPU time: the machine, or its quota, is full.");
	if (phrase)
		return xasprintf("It is mostly waiting for %s.", phrase);
	if (share_in(screen, ACTIVITY_RUNNING) < 0.5)
		return xstrdup("It runs for less than half of the time.");
	if (share_of_running(screen, SHARE_GC) >= NOTABLE_SHARE)
		return xstrdup("It is mostly running, and much of that is garbage collection.");
	if (share_of_running(screen, SHARE_JIT) >= NOTABLE_SHARE)
		return xstrdup("It is mostly running, and much of that is the JIT compiling.");
	return xstrdup("It is mostly running.");
}

static void put_states(const struct screen *screen)
{
	double left[ACTIVITY_COUNT];
	char text[256] = "";
	int used = 0;

	memcpy(left, screen->time.by_activity, sizeof(left));
	left[ACTIVITY_RUNNING] = 0;
	for (int i = 0; i < MOST_STATES; i++) {
		enum activity wait = commonest(left);

		if (share_of(left[wait], screen->time.total) < LEAST_SHARE)
			break;
		used += snprintf(text + used, sizeof(text) - used, ", %sfor %s %.0f%%",
				 i ? "" : "waiting ", wait_phrases[wait],
				 100 * share_in(screen, wait));
		left[wait] = 0;
	}
	put_line(screen, "  running %.0f%%%s", 100 * share_in(screen, ACTIVITY_RUNNING), text);
}

static void put_idle_threads(const struct screen *screen)
{
	const struct row_key *key = &screen->time.an_idle->key;
	unsigned count = screen->time.idle_threads;
	char *place = say_short_place(row_line(key));

	put_line(screen, "  left out: %u thread%s that only waited%s for %s at %s", count,
		 count == 1 ? "" : "s", count == 1 ? "," : "; one", wait_phrases[key->activity],
		 place);
	free(place);
}

static void put_head(const struct screen *screen)
{
	const struct overview *overview = screen->overview;
	char *target = say_target(overview->profile), *verdict = say_verdict(screen);
	char cpus[48] = "", threads[32] = "";

	if (screen->time.threads > 1)
		snprintf(threads, sizeof(threads), ", %u threads", screen->time.threads);
	if (overview->cpus >= 0)
		snprintf(cpus, sizeof(cpus), ", %.0f%% of a CPU", 100 * overview->cpus);
	put_line(screen, "%s: %s%s%s%s", target,
		 say_duration(overview->profile->seconds * 1e9).text, threads, cpus,
		 overview->profile->target.ended ? "; it has ended" : "");
	fputs(screen->options->color ? "\033[1m" : "", screen->out);
	put_line(screen, "%s", verdict);
	fputs(screen->options->color ? "\033[0m" : "", screen->out);
	if (screen->time.total)
		put_states(screen);
	if (screen->time.an_idle)
		put_idle_threads(screen);
	free(target);
	free(verdict);
}

/* What a line's time goes to, if that is not the line's own code: a wait, a builtin, [gc]. */
static struct row_key line_key(const struct row_key *key)
{
	const struct frame *line = row_line(key);
	bool waits = is_waiting(key->activity);

	return (struct row_key){ .function = line,
				 .activity = waits ? key->activity : ACTIVITY_UNKNOWN,
				 .op = !waits && line && key->stack->frame != line
					       ? key->stack->frame->name
					       : NULL };
}

/* Weights are not whole, so the sums are in thousandths of a sample. */
static void put_hot_lines(const struct screen *screen)
{
	const struct recording *profile = screen->overview->profile;
	struct entry entries[HOT_LINES];
	struct rows lines = { 0 };
	const struct row **sorted;
	size_t count = 0;

	rows_each(row, &screen->time.rows) {
		struct row_key key = line_key(&row->key);
		double weight = 1000 * overview_weight(profile, row->key.activity);

		rows_add(&lines, &key,
			 (struct row_value){ .count = llround((double)row->value.count * weight) });
	}
	sorted = rows_sorted(&lines);
	for (; count < MIN(rows_count(&lines), HOT_LINES); count++) {
		const struct row_key *key = &sorted[count]->key;

		entries[count] = (struct entry){
			share_of((double)sorted[count]->value.count / 1000, screen->time.total),
			key->function,
			key->activity ? say_activity(key->activity)
				      : xasprintf("%s%s", key->op ? "in " : "", key->op ?: "")
		};
	}
	if (count)
		fputs("\nHottest lines\n", screen->out);
	put_entries(screen, entries, count);
	free(sorted);
	rows_free(&lines);
}

static void put_hot_functions(const struct screen *screen)
{
	const struct rows *calls = &screen->overview->profile->rows;
	double total = (double)rows_total(calls).self_ns;
	struct entry entries[HOT_LINES];
	struct rows functions = { 0 };
	const struct row **sorted;
	size_t count = 0;

	rows_each(row, calls)
		rows_add(&functions, &(struct row_key){ .function = row->key.function },
			 (struct row_value){ .count = row->value.self_ns });
	sorted = rows_sorted(&functions);
	for (; count < MIN(rows_count(&functions), HOT_LINES); count++)
		entries[count] =
			(struct entry){ share_of((double)sorted[count]->value.count, total),
					sorted[count]->key.function, xstrdup("") };
	fputs(count ? "\nHottest functions, by self time (this VM gives no lines)\n"
		    : "\nIt called no function.\n",
	      screen->out);
	put_entries(screen, entries, count);
	free(sorted);
	rows_free(&functions);
}

static void put_shares(const struct screen *screen)
{
	const struct shares *shares = &screen->shares;
	double guest = (double)shares->interpreted + (double)shares->compiled;
	char compiling[64] = "";

	if (!shares->total && share_in(screen, ACTIVITY_RUNNING) > 0)
		put_line(screen, "Collector:   this VM does not tell its share, nor that of a JIT");
	if (!shares->total)
		return;
	if (shares->is_known[SHARE_GC])
		put_line(screen, "Collector:   %s of the running time",
			 say_share(share_of_running(screen, SHARE_GC)).text);
	else
		put_line(screen, "Collector:   this VM does not tell its share");
	if (shares->is_known[SHARE_BUILTINS])
		put_line(screen, "Builtins:    %s of the running time",
			 say_share(share_of_running(screen, SHARE_BUILTINS)).text);
	if (shares->samples[SHARE_JIT])
		snprintf(compiling, sizeof(compiling), "; compiling took %s",
			 say_share(share_of_running(screen, SHARE_JIT)).text);
	if (guest > 0)
		put_line(screen, "Guest code:  %s interpreted, %s compiled%s",
			 say_share((double)shares->interpreted / guest).text,
			 say_share((double)shares->compiled / guest).text, compiling);
	else if (shares->samples[SHARE_GUEST])
		put_line(screen, "Guest code:  %s%s",
			 screen->overview->profile->source == SOURCE_SDK
				 ? "this VM does not tell interpreted from compiled"
				 : "interpreted; no compiled code was seen",
			 compiling);
}

/* While the probes were live. They slow a storm down, so it is a lower bound unless exact. */
static double exit_rate(const struct recording *exits)
{
	return exits ? share_of((double)rows_total(&exits->rows).count, exits->covered_seconds) : 0;
}

static void put_exits(const struct screen *screen)
{
	const struct recording *exits = screen->overview->exits;
	uint64_t total = exits ? rows_total(&exits->rows).count : 0;
	struct entry entries[TOP_EXITS];
	struct rows places = { 0 };
	const struct row **sorted;
	size_t count = 0;

	if (!exits && screen->overview->no_exits)
		put_wrapped(screen, xasprintf("Side exits:  %s", screen->overview->no_exits),
			    1 + TOP_EXITS);
	else if (exits && !total)
		put_line(screen, "Side exits:  none%s", exits->exact ? "" : " seen");
	if (!total)
		return;
	put_line(screen, "Side exits:  %s%s from compiled code, %.*f a second%s",
		 exits->exact ? "" : "at least ", say_count(total).text, exit_rate(exits) < 10,
		 exit_rate(exits), exits->exact ? "" : " or more");
	breakdown_sum(&places, exits, PART_REASON | PART_OP | PART_LINE);
	sorted = rows_sorted(&places);
	for (; count < MIN(rows_count(&places), TOP_EXITS); count++)
		entries[count] =
			(struct entry){ share_of((double)sorted[count]->value.count, (double)total),
					sorted[count]->key.function,
					say_exit(&sorted[count]->key) };
	put_entries(screen, entries, count);
	free(sorted);
	rows_free(&places);
}

/* Only one fits. */
static void put_warning(const struct screen *screen)
{
	const struct recording *profile = screen->overview->profile;
	char more[48] = "";

	if (profile->warnings.count > 1)
		snprintf(more, sizeof(more), " 1 of %zu", profile->warnings.count);
	if (profile->warnings.count)
		put_wrapped(screen, xasprintf("Warning%s: %s", more, profile->warnings.items[0]),
			    2);
}

static void put_trust(const struct screen *screen)
{
	const struct recording *profile = screen->overview->profile,
			       *exits = screen->overview->exits;
	uint64_t lost = add_saturating(recording_lost(profile), exits ? recording_lost(exits) : 0);
	double probes =
		fmax(profile->probe_seconds, 0) + (exits ? fmax(exits->probe_seconds, 0) : 0);
	const struct rows *rows = screen->time.total ? &screen->time.rows : &profile->rows;

	put_line(screen, "%s from %s %s, %s lost; probes took %s of the time.",
		 profile->exact && profile->unit != UNIT_SAMPLES ? "Shares" : "Estimates",
		 say_count(rows_total(rows).count).text, unit_names[profile->unit],
		 lost ? say_count(lost).text : "none",
		 say_share(share_of(probes, profile->seconds)).text);
	put_warning(screen);
}

struct advice {
	const char *command, *flags, *gain;
};

static struct advice advise(const struct screen *screen)
{
	const struct overview *overview = screen->overview;
	bool waits = is_waiting(screen->commonest) && screen->commonest != WAIT_CPU;

	if (overview->untraced_children && (waits || !screen->time.total))
		return (struct advice){ "", " --children", "its child processes too" };
	if (overview->profile->command == COMMAND_CALLS)
		return (struct advice){ "calls ", " -d 10", "calls and times of every function" };
	if (!screen->time.total)
		return (struct advice){ "info ", "", "what can be traced" };
	if (screen->time.is_stuck && overview->reads_waits)
		return (struct advice){ "dump ", "", "every thread's whole stack" };
	if (screen->time.is_stuck)
		return (struct advice){ "stacks ", "", "where it is, once it runs again" };
	if (screen->commonest == WAIT_GIL)
		return (struct advice){ "stacks ", " -d 10 --wall --threads", "who holds it" };
	if (waits && overview->reads_waits)
		return (struct advice){ "stacks ", " -d 30 --wall -o wall.svg", "who waits" };
	if (exit_rate(overview->exits) >= STORM_RATE)
		return (struct advice){ "exits ", " -d 10", "each exit's cause and stack" };
	if (share_of_running(screen, SHARE_GC) >= NOTABLE_SHARE)
		return (struct advice){ "stacks ", " -d 30 -o cpu.svg", "who sets off [gc]" };
	if (share_of_running(screen, SHARE_BUILTINS) >= 0.5 && overview->reads_waits)
		return (struct advice){ "stacks ", " -d 10 --native", "inside the builtins" };
	if (share_of_running(screen, SHARE_JIT) >= NOTABLE_SHARE)
		return (struct advice){ "stacks ", " -d 30 -o cpu.svg", "who sets off [jit]" };
	return (struct advice){ "annotate ", " -d 10 --of stacks", "the source, line by line" };
}

/* The command is never cut, so that it can be pasted. */
static void put_next(const struct screen *screen)
{
	struct advice advice = advise(screen);
	char *line = xasprintf("Next: vmscope %s%s%s", advice.command,
			       screen->overview->target_flags, advice.flags);

	put_printable(screen->out, line);
	if (text_width(line) + strlen("  # ") + strlen(advice.gain) <= screen->columns)
		fprintf(screen->out, "  # %s", advice.gain);
	fputc('\n', screen->out);
	free(line);
}

void overview_write(FILE *out, const struct overview *overview,
		    const struct render_options *options)
{
	struct screen screen = {
		out,
		MAX(MIN(options->columns ?: USUAL_COLUMNS, MOST_COLUMNS), USUAL_COLUMNS / 2),
		options,
		overview,
		overview_thread_time(overview->profile),
		.shares = shares_of(overview->profile),
	};

	screen.commonest = commonest(screen.time.by_activity);
	put_head(&screen);
	if (overview->profile->command == COMMAND_CALLS)
		put_hot_functions(&screen);
	else
		put_hot_lines(&screen);
	if (share_in(&screen, ACTIVITY_RUNNING) > 0 || overview->exits || overview->no_exits)
		fputc('\n', out);
	put_shares(&screen);
	put_exits(&screen);
	fputc('\n', out);
	put_trust(&screen);
	put_next(&screen);
	rows_free(&screen.time.rows);
}
