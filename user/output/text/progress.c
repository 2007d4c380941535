#include "output/text/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define BAR "####################"
#define WIDTH ((int)sizeof(BAR) - 1)

void progress_show(struct progress *progress, double done, double seconds_left)
{
	if (clock_ns() < progress->next_at)
		return;
	progress->shown = isatty(STDERR_FILENO);
	progress->next_at = progress->shown ? clock_ns() + 100 * NS_PER_MS : UINT64_MAX;
	if (progress->shown)
		fprintf(stderr, "\r[%-*.*s] %.1f s left\033[K", WIDTH, (int)(done * WIDTH), BAR,
			seconds_left);
}

void progress_say(struct progress *progress, const char *doing)
{
	progress->shown = isatty(STDERR_FILENO);
	if (progress->shown)
		fprintf(stderr, "\r%s\033[K", doing);
}

void progress_clear(struct progress *progress)
{
	if (progress->shown)
		fputs("\r\033[K", stderr);
	progress->shown = false;
}
