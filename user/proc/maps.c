#include "proc/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static bool parse_line(const char *line, struct mapping *map)
{
	static const char deleted[] = " (deleted)";
	unsigned major, minor;
	char rights[5];
	size_t length;
	int path_at;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &map->start, &map->end, rights, &map->offset, &major, &minor, &map->inode,
		   &path_at) != 7)
		return false;
	map->device = makedev(major, minor);
	map->executable = rights[2] == 'x';
	map->path = xstrdup(line + path_at);
	length = strlen(map->path);
	if (length >= sizeof(deleted) && !strcmp(map->path + length - strlen(deleted), deleted))
		map->path[length - strlen(deleted)] = '\0';
	return true;
}

int mappings_read(const struct process *proc, mapping_list *maps)
{
	char *text = process_proc_file(proc, "maps", NULL), *rest = text, *line;
	struct mapping map;

	mappings_free(maps);
	if (!text)
		return -errno;
	while ((line = strsep(&rest, "\n")))
		if (parse_line(line, &map))
			vec_push(maps, map);
	free(text);
	return 0;
}

void mappings_free(mapping_list *maps)
{
	vec_each(map, maps)
		free(map->path);
	vec_free(maps);
}

#define LINK_BYTES 64

static char *name_link(char name[LINK_BYTES], const struct mapping *map)
{
	snprintf(name, LINK_BYTES, "map_files/%" PRIx64 "-%" PRIx64, map->start, map->end);
	return name;
}

int mapping_status(const struct process *proc, const struct mapping *map, struct stat *status)
{
	char name[LINK_BYTES];

	return fstatat(proc->directory, name_link(name, map), status, 0) ? -errno : 0;
}

int mapping_open(const struct process *proc, const struct mapping *map, struct error *err)
{
	struct stat status;
	char name[LINK_BYTES];
	int handle, fd;

	/* A mapping may be of a device, which merely opening could disturb. */
	handle = openat(proc->directory, name_link(name, map), O_PATH | O_CLOEXEC);
	if (handle < 0 && errno == EPERM)
		return fail_hint(
			err, -EPERM, "run vmscope as root, or give it CAP_CHECKPOINT_RESTORE",
			"no permission to open the files that PID %d has mapped", proc->pid);
	if (handle < 0)
		return fail_system(err, errno, "cannot open %s of PID %d", map->path, proc->pid);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", handle);
	if (fstat(handle, &status) || !S_ISREG(status.st_mode))
		fd = fail(err, -EINVAL, "%s of PID %d is not a regular file", map->path, proc->pid);
	else if ((fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
		fd = fail_system(err, errno, "cannot open %s of PID %d", map->path, proc->pid);
	close(handle);
	return fd;
}

uint64_t mappings_code_hash(const struct process *proc)
{
	mapping_list maps = { 0 };
	uint64_t hash = 0;

	mappings_read(proc, &maps);
	vec_each(map, &maps)
		if (map->executable && map->inode)
			hash = (hash ^ map->inode) * 0x100000001b3 + map->start;
	mappings_free(&maps);
	return hash;
}
