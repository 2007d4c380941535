#include "serve/dumps.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "output/format.h"
#include "output/outfile.h"

/* The time comes first, so that names sort by age. No other file is ever deleted. */
#define NAME_PATTERN "vmscope-????????T??????.???Z-*.json.gz"

int dumps_prepare(const struct serve_options *options, struct error *err)
{
	struct outfile *trial;
	char *path;

	if (!options->dump_folder)
		return 0;
	if (mkdir(options->dump_folder, S_IRWXU) && errno != EEXIST)
		return fail_system(err, errno, "cannot make the folder %s", options->dump_folder);
	path = xasprintf("%s/vmscope.json.gz", options->dump_folder);
	trial = outfile_open(path, err);
	outfile_discard(trial);
	free(path);
	return trial ? 0 : -EIO;
}

static int is_dump(const struct dirent *entry)
{
	return !fnmatch(NAME_PATTERN, entry->d_name, 0);
}

static void prune(const struct serve_options *options)
{
	int folder = open(options->dump_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct dirent **entries = NULL;
	uint64_t bytes = 0;

	for (int i = scandirat(folder, ".", &entries, is_dump, versionsort); i-- > 0;) {
		const char *name = entries[i]->d_name;
		struct stat status;

		if (!fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) &&
		    (bytes += status.st_size) > options->dump_bytes && !unlinkat(folder, name, 0))
			log_line("deleted %s, to stay under --dump-limit", name);
		free(entries[i]);
	}
	free((void *)entries);
	close(folder);
}

static char *name_file(const struct served *served, enum command command, uint64_t now)
{
	uint64_t unix_ns = clock_unix_ns(now);
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	char *name = xstrdup(served->name), *path, when[32];
	struct tm parts;

	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '_';
	strftime(when, sizeof(when), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	path = xasprintf("%s/vmscope-%s.%03lluZ-%.160s-%s.json.gz", served->options->dump_folder,
			 when, unix_ns % NS_PER_SECOND / NS_PER_MS, name, command_names[command]);
	free(name);
	return path;
}

static int write_file(const struct recording *rec, const char *path, FILE *listing,
		      struct error *err)
{
	struct outfile *out = outfile_open(path, err);
	int code = -EIO;

	if (out) {
		format_json.write(outfile_stream(out), rec, &(struct render_options){ 0 });
		code = outfile_commit(out, err);
	}
	if (code)
		error_print(err);
	else
		log_line("wrote %s", path);
	if (!code && listing)
		fprintf(listing, "%s\n", path);
	return code;
}

int dumps_write(struct served *served, FILE *listing, struct error *err)
{
	uint64_t now;
	int code = 0;

	served_collect(served);
	now = clock_ns();
	for (enum command command = 0; command < FEEDS; command++) {
		struct spool *sum = history_sum(&served->feeds[command].history, now);
		char *path = name_file(served, command, now);

		if (sum)
			code = write_file(&sum->total, path, listing, err) ?: code;
		free(path);
		spool_free(sum);
	}
	prune(served->options);
	return code;
}

void dumps_watch(struct served *served, uint64_t now)
{
	struct storm *storm = &served->storm;
	struct error logged;

	if (storm->peak_rate <= served->options->storm_rate || now < storm->next_dump)
		return;
	log_line("%s took %.0f exits a second", served->title, storm->peak_rate);
	dumps_write(served, NULL, &logged);
	storm->peak_rate = 0;
	storm->next_dump = now + (uint64_t)(served->options->keep * NS_PER_SECOND);
}
