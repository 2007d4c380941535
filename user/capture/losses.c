#include "capture/losses.h"

#include "capture/options.h"

static const char *const loss_names[LOSS_KINDS] = {
	[LOSS_MAP_FULL] = "map_full",	      [LOSS_RING_FULL] = "ring_full",
	[LOSS_READ_FAILED] = "read_failed",   [LOSS_BUSY] = "busy",
	[LOSS_THREAD_LIMIT] = "thread_limit", [LOSS_BATCH_MISSED] = "batch_missed",
};

static const char *const cut_names[CUT_KINDS] = {
	[CUT_DEPTH] = "depth",
	[CUT_FUNCTION_LIMIT] = "function_limit",
	[CUT_PATH_LIMIT] = "path_limit",
	[CUT_NO_GUEST_FRAME] = "no_guest_frame",
	[CUT_INCIDENTAL_EXIT] = "incidental_exit",
	[CUT_CAPTURE_MISSED] = "capture_missed",
	[CUT_WALK_FAILED] = "walk_failed",
	[CUT_TICK_SKIPPED] = "tick_skipped",
};

/* The cure, unless the limit is already the most that its flag takes. */
#define CURE(flag, value, most) \
	((value) < (most) ? flag " raises that" : "that is the most that vmscope allows")

static void warn_of_depth(const struct settings *settings, struct recording *rec)
{
	const char *cure = CURE("--depth", settings->depth, MAX_DEPTH);

	if (settings->trace)
		recording_warn(rec, "what ran deeper than %u frames is not shown; %s",
			       settings->depth - 1, cure);
	else if (rec->command == COMMAND_CALLS)
		recording_warn(rec,
			       "calls deeper than %u frames are counted, but their time goes to "
			       "the frame at that depth; %s",
			       settings->depth, cure);
	else
		recording_warn(rec, "stacks were cut at %u frames; %s", settings->depth, cure);
}

void losses_collect(const volatile struct omissions *counted, struct omissions *reported,
		    const struct settings *settings, struct recording *rec)
{
	struct omissions now = *(const struct omissions *)counted;

	for (int i = 0; i < LOSS_KINDS; i++)
		recording_lose(rec, loss_names[i], now.losses[i] - reported->losses[i]);
	for (int i = 0; i < CUT_KINDS; i++)
		recording_cut(rec, cut_names[i], now.cuts[i] - reported->cuts[i]);
	*reported = now;
	if (now.losses[LOSS_MAP_FULL] || now.cuts[CUT_PATH_LIMIT])
		recording_warn(rec, "a map was full at %u entries; %s", settings->map_entries,
			       CURE("--map-size", settings->map_entries, MOST_MAP_ENTRIES));
	if (now.losses[LOSS_THREAD_LIMIT])
		recording_warn(rec, "more than %u threads ran at once; %s", settings->thread_slots,
			       CURE("--max-threads", settings->thread_slots, MOST_THREADS));
	if (now.cuts[CUT_TICK_SKIPPED])
		recording_warn(
			rec,
			"to stay under the overhead budget some ticks were skipped at random, and "
			"the other samples were scaled up for them; a lower --rate avoids that");
	if (now.cuts[CUT_FUNCTION_LIMIT])
		recording_warn(
			rec, "functions past the limit of %u are under [other functions]; %s",
			settings->function_slots - 1,
			CURE("--max-functions", settings->function_slots - 1, SHADOW_FUNCTION));
	if (now.cuts[CUT_DEPTH])
		warn_of_depth(settings, rec);
}
