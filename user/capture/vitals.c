#include "capture/vitals.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_TIMED_THREADS 64

typedef void text_reader(void *context, const char *text);

static void read_file(int tasks, const char *tid, const char *name, text_reader *take,
		      void *context)
{
	char path[320], text[1024];
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "%s/%s", tid, name);
	fd = openat(tasks, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	while ((size = read(fd, text, sizeof(text) - 1)) > 0) {
		text[size] = '\0';
		take(context, text);
	}
	close(fd);
}

/* Gives that file of each of the first `most` threads, in pieces. */
static void read_threads(int folder, const char *name, size_t most, text_reader *take,
			 void *context)
{
	int tasks = openat(folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char entries[2048] __attribute__((aligned(8)));
	const struct dirent64 *entry;
	ssize_t size;

	if (tasks < 0)
		return;
	while (most && (size = getdents64(tasks, entries, sizeof(entries))) > 0)
		for (ssize_t at = 0; most && at < size; at += entry->d_reclen) {
			entry = (const struct dirent64 *)(entries + at);
			if (entry->d_name[0] == '.')
				continue;
			read_file(tasks, entry->d_name, name, take, context);
			most--;
		}
	close(tasks);
}

static void add_times(void *context, const char *text)
{
	struct cpu_times *times = context;
	char *rest;

	times->running_ns += strtoull(text, &rest, 10);
	times->waiting_ns += strtoull(rest, NULL, 10);
}

struct cpu_times vitals_cpu_times(int folder)
{
	struct cpu_times times = { 0 };

	read_threads(folder, "schedstat", MAX_TIMED_THREADS, add_times, &times);
	return times;
}

static void add_to_hash(void *context, const char *text)
{
	uint64_t *hash = context;

	while (*text)
		*hash = *hash * 31 + (unsigned char)*text++;
}

uint64_t vitals_children_hash(int folder)
{
	uint64_t hash = 0;

	read_threads(folder, "children", SIZE_MAX, add_to_hash, &hash);
	return hash;
}

bool vitals_has_thread(int folder, pid_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "task/%d", tid);
	return !faccessat(folder, path, F_OK, AT_EACCESS);
}
