#include "cli/loop.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"

#define PROGRESS_WIDTH 20

static sigset_t stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	return signals;
}

static void announce(struct loop *loop)
{
	const struct instance *instance = session_instance(loop->session);

	if (loop->announced || !instance)
		return;
	loop->announced = true;
	if (instance->status.silence)
		log_line("%s", instance->status.silence);
	log_line("attached to %s, source %s%s", vm_title(&instance->vm).text,
		 source_names[instance->plan->source],
		 loop->duration > 0 || loop->options->argv ? "" : "; Ctrl-C ends it");
}

int loop_start(struct loop *loop, const struct capture_options *options, double duration,
	       struct symbols *symbols, struct error *err)
{
	sigset_t signals = stop_signals();

	/* Blocked before any thread starts, so that all of them inherit the mask. */
	sigprocmask(SIG_BLOCK, &signals, NULL);
	*loop = (struct loop){ .options = options, .duration = duration, .signals = -1 };
	loop->session = session_open(options, symbols, err);
	if (!loop->session)
		return -1;
	loop->signals = signalfd(-1, &signals, SFD_CLOEXEC);
	announce(loop);
	if (!loop->announced)
		log_line("the target is no VM that vmscope knows; waiting for it to load one");
	loop->ends_at =
		duration > 0 ? clock_ns() + (uint64_t)(duration * NS_PER_SECOND) : UINT64_MAX;
	return session_release(loop->session, err);
}

/* A launched command has the terminal to itself. */
static void show_progress(struct loop *loop, uint64_t now)
{
	double left = (double)(loop->ends_at - now) / NS_PER_SECOND;
	int done = (int)((1 - left / loop->duration) * PROGRESS_WIDTH);

	if (loop->duration <= 0 || loop->options->argv || now < loop->progress_at)
		return;
	loop->progress_at = isatty(STDERR_FILENO) ? now + 100 * NS_PER_MS : UINT64_MAX;
	if (loop->progress_at == UINT64_MAX)
		return;
	fprintf(stderr, "\r[%-*.*s] %.1f s left\033[K", PROGRESS_WIDTH, done,
		"####################", left);
	loop->progress_shown = true;
}

bool loop_run_until(struct loop *loop, uint64_t time)
{
	uint64_t deadline = time < loop->ends_at ? time : loop->ends_at, now;
	struct signalfd_siginfo signal;
	bool going = true;

	while (going && (now = clock_ns()) < deadline) {
		struct pollfd fds[] = { { session_fd(loop->session), POLLIN, 0 },
					{ loop->signals, POLLIN, 0 } };
		uint64_t wait = deadline - now < NS_PER_SECOND ? deadline - now : NS_PER_SECOND - 1;

		if (loop->shows_progress)
			show_progress(loop, now);
		ppoll(fds, ARRAY_SIZE(fds), &(struct timespec){ .tv_nsec = (long)wait }, NULL);
		session_step(loop->session);
		announce(loop);
		if (fds[1].revents && read(loop->signals, &signal, sizeof(signal)) > 0)
			loop->interrupted = true;
		going = !loop->interrupted && !session_has_ended(loop->session);
	}
	if (loop->progress_shown)
		fputs("\r\033[K", stderr);
	loop->progress_shown = false;
	return going && clock_ns() < loop->ends_at;
}

int loop_finish(struct loop *loop, int status)
{
	sigset_t signals = stop_signals();

	if (loop->session && loop->options->argv) {
		int code;

		/* The probes are gone. The command is not ours to signal, so it runs on; a signal
		 * now ends only the wait. */
		session_stop(loop->session);
		sigprocmask(SIG_UNBLOCK, &signals, NULL);
		code = session_await_command(loop->session);
		status = status ?: code;
	}
	session_close(loop->session);
	close(loop->signals);
	return status;
}
