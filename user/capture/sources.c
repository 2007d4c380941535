#include "capture/sources.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/sources.h"

#define START_SLACK_SECONDS 0.05 /* both times are coarse */

void sources_look(struct sources *sources, const struct process *proc)
{
	char folder[PATH_MAX] = "", top[PATH_MAX] = "";
	struct process_root root;
	size_t skipped;

	if (readlinkat(proc->directory, "cwd", folder, sizeof(folder) - 1) < 0 ||
	    readlinkat(proc->directory, "root", top, sizeof(top) - 1) < 0 ||
	    process_hold_root(proc, &root))
		return;
	if (sources->folder)
		close(sources->root.fd);
	skipped = strlen(top) > 1 && !strncmp(folder, top, strlen(top)) ? strlen(top) : 0;
	free(sources->folder);
	sources->folder = xstrdup(folder + skipped);
	sources->root = root;
	sources->started = sources->started ?: process_start_time(proc);
}

static struct source_file read_source(struct sources *sources, const char *file, bool keeps_text,
				      struct symbols *symbols)
{
	char *path = file[0] == '/' ? xstrdup(file) : xasprintf("%s/%s", sources->folder, file);
	size_t room = SOURCES_ROOM - sources->used_bytes;
	struct source_file source = { .file = file };
	struct stat status = { 0 };
	struct error ignored;
	int fd = root_open_file(&sources->root, path, false, &ignored);

	if (fd >= 0)
		fstat(fd, &status);
	if (fd >= 0 && source_read(&source, fd, symbols, keeps_text, &room))
		source.path = symbols_text(symbols, path);
	source.is_newer = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9 >
			  sources->started + START_SLACK_SECONDS;
	sources->used_bytes = SOURCES_ROOM - room;
	free(path);
	return source;
}

static const struct source_file *find_source(const struct sources *sources, const char *file)
{
	vec_each(source, &sources->read)
		if (source->file == file)
			return source;
	return NULL;
}

void sources_collect(struct sources *sources, enum source_use use, struct recording *rec)
{
	size_t count = 0;
	const char **files = sources->folder ? sources_wanted(rec, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		const struct source_file *source;

		if (!find_source(sources, files[i]) && sources->read.count < MAX_SOURCES)
			vec_push(&sources->read, read_source(sources, files[i],
							     use == SOURCES_SHOWN, rec->symbols));
		source = find_source(sources, files[i]);
		if (source && source->path && !recording_source(rec, files[i]) &&
		    rec->sources.count < MAX_SOURCES)
			vec_push(&rec->sources, *source);
	}
	free(files);
}

void sources_free(struct sources *sources)
{
	if (sources->folder)
		close(sources->root.fd);
	free(sources->folder);
	vec_free(&sources->read);
}
