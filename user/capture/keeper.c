#include "capture/keeper.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/duty.h"
#include "probe/aside.h"

struct keeper {
	struct duty duty; /* the process's own, but for `tracer_seen_at` */
	struct keeper_account heard;
	int ours, theirs; /* a socket pair, for orders and accounts */
	bool stopped;
	atomic_int code;   /* why the process is gone, if it did not end by itself */
	atomic_int owners; /* the tracer, and the process */
};

static void answer(struct keeper *keeper)
{
	send(keeper->theirs, &keeper->duty.account, sizeof(keeper->duty.account), MSG_NOSIGNAL);
}

/* False once it was told to stop. */
static bool obey(struct keeper *keeper)
{
	enum keeper_order order = KEEPER_STOP;

	recv(keeper->theirs, &order, sizeof(order), 0);
	keeper->duty.finishing |= order != KEEPER_REPORT;
	duty_step(&keeper->duty);
	if (order == KEEPER_STOP)
		duty_close(&keeper->duty);
	answer(keeper);
	return order != KEEPER_STOP;
}

static void keep(void *context)
{
	struct keeper *keeper = context;
	struct duty *duty = &keeper->duty;
	struct pollfd fds[] = { { keeper->theirs, POLLIN, 0 },
				{ probes_alarm_fd(duty->job.probes), POLLIN, 0 } };

	duty_begin(duty);
	answer(keeper);
	while (aside_wait(fds, duty_step(duty)) && (!fds[0].revents || obey(keeper)))
		probes_clear_alarm(duty->job.probes);
	duty_end(duty);
}

static void release(struct keeper *keeper)
{
	if (--keeper->owners)
		return;
	close(keeper->ours);
	close(keeper->theirs);
	free(keeper);
}

void keeper_job_free(const struct keeper_job *job)
{
	links_free(job->sites);
	links_free(job->sweep);
	links_free(job->calibration);
}

/* If the process was killed, its links are still open, and this closes them. */
static void clear_up(void *context, int code)
{
	struct keeper *keeper = context;

	keeper->code = code;
	shutdown(keeper->theirs, SHUT_RDWR);
	keeper_job_free(&keeper->duty.job);
	release(keeper);
}

static void listen_for_account(struct keeper *keeper)
{
	struct keeper_account account;

	if (TEMP_FAILURE_RETRY(recv(keeper->ours, &account, sizeof(account), 0)) ==
	    sizeof(account)) {
		keeper->heard = account;
		return;
	}
	keeper->heard.failure = keeper->code ?: -EINTR;
	keeper->stopped = true;
}

static struct keeper *launch(const struct keeper_job *job, int *code)
{
	struct keeper *keeper;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		*code = -errno;
		keeper_job_free(job);
		return NULL;
	}
	keeper = xcalloc(1, sizeof(*keeper));
	*keeper = (struct keeper){ .duty = { .job = *job, .tracer_seen_at = clock_ns() },
				   .ours = ends[0],
				   .theirs = ends[1],
				   .owners = 2 };
	*code = aside_start(&(struct aside){ keep, clear_up, keeper });
	if (*code)
		clear_up(keeper, *code);
	listen_for_account(keeper); // NOLINT(clang-analyzer-unix.Malloc): we are its other owner
	*code = keeper->code;
	return keeper;
}

struct keeper *keeper_start(const struct keeper_job *job, struct error *err)
{
	int code;
	struct keeper *keeper = launch(job, &code);

	if (keeper && !keeper->heard.failure)
		return keeper;
	if (keeper && !code)
		links_explain(keeper->heard.failure, job->proc->pid, err);
	else
		error_set_system(err, code, "cannot start the process that holds the budget");
	if (code == -EAGAIN)
		error_hint(err, "raise vmscope's limit on processes or on memory: ulimit -u, "
				"ulimit -v, or TasksMax= in a unit");
	keeper_free(keeper);
	return NULL;
}

const struct keeper_account *keeper_ask(struct keeper *keeper, enum keeper_order order)
{
	if (!keeper->stopped) {
		send(keeper->ours, &order, sizeof(order), MSG_NOSIGNAL);
		listen_for_account(keeper);
	}
	keeper->stopped |= order == KEEPER_STOP;
	return &keeper->heard;
}

void keeper_reassure(struct keeper *keeper, uint64_t now)
{
	keeper->duty.tracer_seen_at = now;
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	keeper_ask(keeper, KEEPER_STOP);
	release(keeper);
}
