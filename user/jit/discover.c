#include "jit/discover.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DUMP_PATTERN "jit-[0-9]*.dump"
#define MAP_PATTERN "perf-[0-9]*.map"
#define FIRST_DESCRIPTORS 32 /* a VM opens its map as it starts */
#define CLOCK_SLACK_SECONDS 3

/* Nothing removes these files, and PIDs are reused: one that is older than the process is not its
 * own, unless it holds it open. */
static void visit_path(const struct process *proc, const char *path, bool held,
		       jit_file_visitor *visit, void *context)
{
	struct error why;
	struct stat status;
	int fd = process_open_file(proc, path, true, &why);

	if (fd >= 0 && !held && !fstat(fd, &status) &&
	    (double)status.st_mtime < process_start_time(proc) - CLOCK_SLACK_SECONDS)
		close(fd);
	else if (fd >= 0 || fd == -EPERM || (fd == -EACCES && held))
		visit(path, fd, &why, context);
}

static void visit_mapped(const struct process *proc, const struct mapping *map,
			 jit_file_visitor *visit, void *context)
{
	struct error why;
	struct stat status;
	int fd = mapping_open(proc, map, &why);

	if (fd >= 0 &&
	    (fstat(fd, &status) || status.st_uid != process_status_number(proc, "Uid"))) {
		close(fd);
		fd = fail(&why, -EPERM,
			  "cannot read %s of PID %d: it belongs to another user than the target's",
			  map->path, proc->pid);
	}
	if (fd >= 0 || fd == -EPERM)
		visit(map->path, fd, &why, context);
}

static bool read_link(const struct process *proc, const char *name, char path[PATH_MAX])
{
	ssize_t size = readlinkat(proc->directory, name, path, PATH_MAX - 1);

	path[size > 0 ? size : 0] = '\0';
	return path[0] == '/';
}

static void visit_named(const struct process *proc, const char *folder, const char *prefix,
			const char *suffix, jit_file_visitor *visit, void *context)
{
	char *path = xasprintf("%s/%s-%d.%s", folder, prefix, proc->inner_pid, suffix);

	visit_path(proc, path, false, visit, context);
	free(path);
}

void jit_files_each(const struct process *proc, const mapping_list *maps, jit_file_visitor *visit,
		    void *context)
{
	char path[PATH_MAX], name[32];
	bool mapped = false;

	vec_each(map, maps)
		if (map->inode && !fnmatch(DUMP_PATTERN, basename(map->path), 0)) {
			visit_mapped(proc, map, visit, context);
			mapped = true;
		}
	if (!mapped) {
		visit_named(proc, "/tmp", "jit", "dump", visit, context);
		if (read_link(proc, "cwd", path))
			visit_named(proc, path, "jit", "dump", visit, context);
	}
	visit_named(proc, "/tmp", "perf", "map", visit, context);
	/* A map in another folder, or the parent's that a forked child goes on writing. */
	for (int fd = 3; fd < FIRST_DESCRIPTORS; fd++) {
		snprintf(name, sizeof(name), "fd/%d", fd);
		if (read_link(proc, name, path) && !fnmatch(MAP_PATTERN, basename(path), 0))
			visit_path(proc, path, true, visit, context);
	}
}
