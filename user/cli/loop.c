#include "cli/loop.h"

#include "base/clock.h"

static void announce(struct loop *loop)
{
	const struct instance *instance = session_instance(loop->session);
	const char *ending = loop->duration > 0 || loop->options->argv ? "" : "; Ctrl-C ends it";
	char more[32] = "";
	unsigned others;

	if (loop->announced || !instance)
		return;
	loop->announced = true;
	if (instance->status.silence)
		log_line("%s", instance->status.silence);
	others = session_census(loop->session).traced - 1;
	if (others)
		snprintf(more, sizeof(more), ", and to %u more", others);
	log_line("attached to %s, source %s%s%s", vm_title(&instance->vm).text,
		 source_names[instance->plan->source], more, ending);
}

int loop_start(struct loop *loop, const struct capture_options *options, double duration,
	       struct symbols *symbols, struct error *err)
{
	*loop = (struct loop){ .options = options, .duration = duration };
	if (events_open(&loop->events, NULL, err))
		return -1;
	loop->session = session_open(options, symbols, loop->events.base, err);
	return loop->session ? loop_begin(loop, err) : -1;
}

int loop_begin(struct loop *loop, struct error *err)
{
	double duration = loop->duration;

	announce(loop);
	if (!loop->announced && loop->options->cgroup)
		log_line("attached to the cgroup; no VM in it can be traced yet, so waiting for "
			 "one");
	else if (!loop->announced)
		log_line("the target is no VM that vmscope knows; waiting for it to load one");
	loop->ends_at =
		duration > 0 ? clock_ns() + (uint64_t)(duration * NS_PER_SECOND) : UINT64_MAX;
	return session_release(loop->session, err);
}

/* A launched command has the terminal to itself. */
static void show_progress(struct loop *loop, uint64_t now)
{
	double left = (double)(loop->ends_at - now) / NS_PER_SECOND;

	if (loop->shows_progress && loop->duration > 0 && !loop->options->argv)
		progress_show(&loop->progress, 1 - left / loop->duration, left);
}

bool loop_run_until(struct loop *loop, uint64_t time)
{
	uint64_t deadline = time < loop->ends_at ? time : loop->ends_at, now = clock_ns();
	bool going;

	/* At least once, so that a caller who is always late still hears signals and the target. */
	do {
		if (now < deadline)
			show_progress(loop, now);
		loop->interrupted |= events_wait(&loop->events, deadline) != 0;
		announce(loop);
		going = !loop->interrupted && !session_has_ended(loop->session);
	} while (going && (now = clock_ns()) < deadline);
	progress_clear(&loop->progress);
	return going && clock_ns() < loop->ends_at;
}

int loop_finish(struct loop *loop, int status)
{
	if (loop->session && loop->options->argv) {
		int code;

		/* The probes are gone. The command is not ours to signal, so it runs on; a signal
		 * now ends only the wait. */
		session_stop(loop->session);
		events_return_signals(&loop->events);
		code = session_await_command(loop->session);
		status = status ?: code;
	}
	session_close(loop->session);
	events_close(&loop->events);
	return status;
}
