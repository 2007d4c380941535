#include "proc/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LEVELS 64
#define FIND_CURE "`systemctl show -p ControlGroup UNIT` or /proc/PID/cgroup gives a cgroup's path"

static bool is_cgroup(const char *folder)
{
	struct statfs system;
	struct stat status;

	return !stat(folder, &status) && S_ISDIR(status.st_mode) && !statfs(folder, &system) &&
	       (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

/* Its parent must be there, so that most slips of the hand are still refused. */
static bool can_come(const char *folder)
{
	const char *slash = strrchr(folder, '/');
	char *parent = xasprintf("%.*s", slash ? (int)(slash - folder) : 0, folder);
	bool can = access(folder, F_OK) && errno == ENOENT && is_cgroup(parent);

	free(parent);
	return can;
}

/* NULL if version 2 is not mounted. */
static char *under_mount(const char *name)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	char *folder = NULL;

	while (mounts && !folder && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2"))
			folder = xasprintf("%s/%s", mount->mnt_dir, name + strspn(name, "/"));
	if (mounts)
		endmntent(mounts);
	return folder;
}

char *cgroup_find(const char *path, bool may_come, struct error *err)
{
	char *given = xstrdup(path), *named, *found = NULL;

	for (size_t end = strlen(given); end > 1 && given[end - 1] == '/';)
		given[--end] = '\0';
	named = given[0] ? under_mount(given + (strncmp(given, "0::", 3) ? 0 : 3)) : NULL;
	if (is_cgroup(given) || (may_come && can_come(given)))
		found = realpath(given, NULL) ?: xstrdup(given);
	else if (named && (is_cgroup(named) || (may_come && can_come(named))))
		found = realpath(named, NULL) ?: xstrdup(named);
	else if (access(given, F_OK))
		fail_hint(err, -ENOENT, FIND_CURE, "there is no cgroup '%s'", path);
	else
		fail_hint(err, -ENOTDIR, FIND_CURE, "%s is not the folder of a cgroup", path);
	free(given);
	free(named);
	return found;
}

bool cgroup_holds(const char *outer, const char *inner)
{
	size_t length = strlen(outer);

	return !strncmp(outer, inner, length) && (!inner[length] || inner[length] == '/');
}

static void read_processes(int folder, pid_list *pids)
{
	char *text =
		process_proc_file(&(struct process){ .directory = folder }, "cgroup.procs", NULL);

	for (char *at = text, *end; at; at = end) {
		pid_t pid = (pid_t)strtol(at, &end, 10);

		if (end == at)
			break;
		vec_push(pids, pid);
	}
	free(text);
}

static void walk(int parent, const char *name, int levels, pid_list *pids)
{
	int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *entries = folder < 0 ? NULL : fdopendir(folder);
	const struct dirent *entry;

	if (!entries)
		return;
	read_processes(folder, pids);
	while (levels && (entry = readdir(entries)))
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			walk(folder, entry->d_name, levels - 1, pids);
	closedir(entries);
}

void cgroup_processes(const char *folder, pid_list *pids)
{
	walk(AT_FDCWD, folder, MAX_LEVELS, pids);
}
