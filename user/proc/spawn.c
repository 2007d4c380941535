#include "proc/spawn.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"

static bool is_program(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

static char *find_on_path(const char *command)
{
	const char *next = getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin";

	if (strchr(command, '/'))
		return is_program(command) ? xstrdup(command) : NULL;
	for (;; next++) {
		int length = (int)strcspn(next, ":");
		char *path = xasprintf("%.*s/%s", length ?: 1, length ? next : ".", command);

		if (is_program(path))
			return path;
		free(path);
		next += length;
		if (!*next)
			return NULL;
	}
}

/* The groups come from /etc/group itself: a static binary has no name service. */
static bool join_groups(const char *user, gid_t gid)
{
	FILE *file = user ? fopen("/etc/group", "re") : NULL;
	VEC(gid_t) groups = { 0 };
	const struct group *group;
	bool joined;

	vec_push(&groups, gid);
	while (file && (group = fgetgrent(file)))
		for (char **member = group->gr_mem; *member; member++)
			if (!strcmp(*member, user))
				vec_push(&groups, group->gr_gid);
	if (file)
		fclose(file);
	joined = !setgroups(groups.count, groups.items);
	vec_free(&groups);
	return joined;
}

bool spawn_drop_rights(void)
{
	const char *uid_text = getenv("SUDO_UID"), *gid_text = getenv("SUDO_GID");
	uid_t uid;
	gid_t gid;

	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	if (getuid() || !uid_text || !gid_text)
		return true;
	uid = strtoul(uid_text, NULL, 10);
	gid = strtoul(gid_text, NULL, 10);
	return join_groups(getenv("SUDO_USER"), gid) && !setresgid(gid, gid, gid) &&
	       !setresuid(uid, uid, uid);
}

static void run_child(const char *path, char *const *argv, int channel)
{
	char await, pid[16];
	sigset_t none;
	int code;

	if (read(channel, &await, 1) != 1)
		_exit(127);
	if (await) {
		snprintf(pid, sizeof(pid), "%d", getpid());
		setenv("VMSCOPE_AWAIT", pid, 1);
	}
	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (spawn_drop_rights())
		execvp(path, argv);
	code = errno;
	send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(127);
}

int spawn_start(struct spawn *spawn, char *const *argv, struct error *err)
{
	int ends[2];

	*spawn = (struct spawn){ .path = find_on_path(argv[0]), .channel = -1 };
	if (!spawn->path)
		return fail_hint(err, -ENOENT, "check its spelling, its mode and PATH",
				 "cannot run %s: no such executable file", argv[0]);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (spawn->pid = fork()) < 0)
		return fail(err, -errno, "cannot start %s: %m", argv[0]);
	if (spawn->pid == 0) {
		close(ends[0]);
		run_child(spawn->path, argv, ends[1]);
	}
	close(ends[1]);
	spawn->channel = ends[0];
	return 0;
}

int spawn_release(struct spawn *spawn, bool await, struct error *err)
{
	int code = 0;

	send(spawn->channel, &(char){ await }, 1, MSG_NOSIGNAL);
	/* The exec closes the child's end; only a failure sends anything. */
	if (read(spawn->channel, &code, sizeof(code)) != sizeof(code))
		code = 0;
	close(spawn->channel);
	spawn->channel = -1;
	return code ? fail(err, -code, "cannot run %s: %s", spawn->path, strerror(code)) : 0;
}

int spawn_wait(struct spawn *spawn, uint64_t *peak_rss_bytes)
{
	struct rusage usage = { 0 };
	int status = 0;

	if (spawn->channel >= 0)
		close(spawn->channel);
	while (spawn->pid > 0 && wait4(spawn->pid, &status, 0, &usage) < 0 && errno == EINTR)
		;
	free(spawn->path);
	*spawn = (struct spawn){ .channel = -1 };
	*peak_rss_bytes = usage.ru_maxrss * 1024ULL;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
