#include "output/saved/sources.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "model/sources.h"

struct finder {
	struct recording *rec;
	size_t room;
};

/* Opening a device can have effects. */
static bool read_path(struct finder *finder, const char *path, struct source_file *found)
{
	struct stat status;
	int fd = stat(path, &status) || !S_ISREG(status.st_mode)
			 ? -1
			 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd >= 0 && source_read(found, fd, finder->rec->symbols, true, &finder->room);
}

static bool read_under(struct finder *finder, const folder_list *folders, struct source_file *found)
{
	const char *last_up = found->file;

	for (const char *at = last_up; (at = strstr(at, "../")); at += strlen("../"))
		last_up = at + strlen("..");
	for (const char *tail = last_up; tail; tail = strchr(tail + 1, '/'))
		vec_each(folder, folders) {
			char *path = xasprintf("%s/%s", *folder, tail);
			bool is_read = read_path(finder, path, found);

			free(path);
			if (is_read)
				return true;
		}
	return false;
}

static void find_source(struct finder *finder, const char *file, const folder_list *folders,
			bool only_unchanged)
{
	struct source_file *known = recording_source(finder->rec, file),
			   found = { file, .path = file };
	bool is_given = *file && read_under(finder, folders, &found), is_same;

	if (!is_given &&
	    ((known && known->text) || !read_path(finder, known ? known->path : file, &found)))
		return;
	is_same = known && known->bytes == found.bytes && known->crc32 == found.crc32;
	if (only_unchanged && !is_given && !is_same)
		return;
	if (known) {
		known->text = found.text;
		known->has_changed = !is_same;
	} else {
		vec_push(&finder->rec->sources, found);
	}
}

void sources_find(struct recording *rec, const folder_list *folders, bool only_unchanged)
{
	struct finder finder = { rec, SOURCES_ROOM };
	size_t count;
	const char **files = sources_wanted(rec, &count);

	for (size_t i = 0; i < count; i++)
		find_source(&finder, files[i], folders, only_unchanged);
	free(files);
}
