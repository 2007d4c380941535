#include "capture/losses.h"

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
};

void losses_collect(const volatile struct shared *shared, struct shared *reported,
		    const struct settings *settings, struct recording *rec)
{
	struct shared now = *(const struct shared *)shared;

	for (int i = 0; i < LOSS_KINDS; i++)
		recording_lose(rec, loss_names[i], now.losses[i] - reported->losses[i]);
	for (int i = 0; i < CUT_KINDS; i++)
		recording_cut(rec, cut_names[i], now.cuts[i] - reported->cuts[i]);
	*reported = now;
	if (now.losses[LOSS_MAP_FULL] || now.cuts[CUT_PATH_LIMIT])
		recording_warn(rec, "a map was full at %u entries; --map-size raises that",
			       settings->map_entries);
	if (now.losses[LOSS_THREAD_LIMIT])
		recording_warn(rec, "more than %u threads ran at once; --max-threads raises that",
			       settings->thread_slots);
	if (now.cuts[CUT_FUNCTION_LIMIT])
		recording_warn(rec, "functions past the limit are under [other functions]; "
				    "--max-functions raises it");
	if (now.cuts[CUT_DEPTH] && settings->trace)
		recording_warn(rec,
			       "what ran deeper than %u frames is not shown; --depth raises that",
			       settings->depth - 1);
	else if (now.cuts[CUT_DEPTH])
		recording_warn(
			rec,
			rec->command == COMMAND_CALLS
				? "calls deeper than %u frames are counted, but their time goes "
				  "to the frame at that depth; --depth raises it"
				: "stacks were cut at %u frames; --depth raises that",
			settings->depth);
}
