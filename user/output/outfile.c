#include "output/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "output/gzip.h"

struct outfile {
	FILE *stream, *gzip; /* `gzip`, if there is one, feeds `stream` */
	char *name;	     /* for messages */
	char *destination;   /* NULL if written in place */
	char *temporary;     /* beside the destination */
	bool linked;	     /* `temporary` exists */
	int fd;
	int error; /* the errno of the first write that failed */
};

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
	struct outfile *file = cookie;

	for (size_t done = 0; done < size && !file->error;) {
		ssize_t count = write(file->fd, bytes + done, size - done);

		if (count > 0)
			done += count;
		else if (!count || errno != EINTR)
			file->error = count ? errno : EIO;
	}
	if (file->error)
		errno = file->error;
	return file->error ? 0 : (ssize_t)size;
}

/* Opens a file with no name yet in the destination's folder. NFS and some others have no such
 * files; there it has a hidden name from the start. */
static int open_replacement(struct outfile *file, const char *path, const struct stat *old)
{
	char *copy, *folder;
	int fd;

	/* A symbolic link stays, and the file behind it is replaced. */
	file->destination = old ? realpath(path, NULL) : xstrdup(path);
	if (!file->destination || (old && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS)))
		return -errno;
	copy = xstrdup(file->destination);
	folder = dirname(copy);
	file->temporary = xasprintf("%s/.vmscope-%d-%lx", folder, getpid(), clock_ns());
	fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	if (fd < 0 && errno == EOPNOTSUPP) {
		fd = open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
		file->linked = fd >= 0;
	}
	if (fd < 0)
		fd = -errno;
	/* Only root can give a file away, so failing to is no error. */
	else if (old && !fchmod(fd, old->st_mode & 0777))
		(void)!fchown(fd, old->st_uid, old->st_gid);
	free(copy);
	return fd;
}

static int duplicate(int fd)
{
	fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return fd < 0 ? -errno : fd;
}

/* These may lead to a file that the shell has opened, which must not be replaced. */
static bool is_descriptor(const char *path)
{
	return !path || !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr") ||
	       !strncmp(path, "/dev/fd/", strlen("/dev/fd/"));
}

static int open_path(struct outfile *file, const char *path)
{
	struct stat old;
	int fd;

	if (!path || !strcmp(path, "/dev/stdout"))
		return duplicate(STDOUT_FILENO);
	if (!strcmp(path, "/dev/stderr"))
		return duplicate(STDERR_FILENO);
	if (stat(path, &old)) {
		if (errno != ENOENT || !*path || path[strlen(path) - 1] == '/')
			return -errno;
		return open_replacement(file, path, NULL);
	}
	if (S_ISREG(old.st_mode) && !is_descriptor(path))
		return open_replacement(file, path, &old);
	fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static bool ends_with(const char *path, size_t length, const char *suffix)
{
	size_t size = strlen(suffix);

	return length >= size && !strncasecmp(path + length - size, suffix, size);
}

bool outfile_has_extension(const char *path, const char *extension)
{
	size_t length;

	if (!path)
		return false;
	length = strlen(path);
	if (ends_with(path, length, ".gz"))
		length -= strlen(".gz");
	return ends_with(path, length, extension);
}

struct outfile *outfile_open(const char *path, struct error *err)
{
	struct outfile *file = xcalloc(1, sizeof(*file));

	if (path && !strcmp(path, "-"))
		path = NULL;
	file->name = xstrdup(path ? path : "standard output");
	file->fd = open_path(file, path);
	if (file->fd < 0) {
		error_set_system(err, file->fd, "cannot write %s", file->name);
		if (path && !error_is_shortage(file->fd))
			error_hint(
				err,
				"give -o a file in a folder that exists and that you may write to");
		outfile_discard(file);
		return NULL;
	}
	file->stream = fopencookie(file, "w", (cookie_io_functions_t){ .write = write_bytes });
	if (!file->stream)
		out_of_memory();
	if (path && ends_with(path, strlen(path), ".gz"))
		file->gzip = gzip_stream(file->stream);
	return file;
}

FILE *outfile_stream(struct outfile *file)
{
	return file->gzip ?: file->stream;
}

static void close_stream(struct outfile *file)
{
	if (file->gzip)
		fclose(file->gzip);
	if (file->stream)
		fclose(file->stream);
	file->stream = NULL;
	file->gzip = NULL;
}

/* A link cannot replace a file, so it takes two steps. */
static int put_in_place(struct outfile *file)
{
	char self[64];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", file->fd);
	if (!file->linked && linkat(AT_FDCWD, self, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW))
		return errno;
	file->linked = rename(file->temporary, file->destination) != 0;
	return file->linked ? errno : 0;
}

int outfile_commit(struct outfile *file, struct error *err)
{
	int error;

	close_stream(file);
	error = file->error;
	if (!error && file->destination)
		error = put_in_place(file);
	if (error)
		error_set_system(err, error, "cannot write %s", file->name);
	outfile_discard(file);
	return -error;
}

void outfile_discard(struct outfile *file)
{
	if (!file)
		return;
	close_stream(file);
	if (file->linked)
		unlink(file->temporary);
	if (file->fd >= 0)
		close(file->fd);
	free(file->name);
	free(file->destination);
	free(file->temporary);
	free(file);
}

/* NULL and "-" stand for `standard`. */
static struct file_id id_of(const char *path, int standard)
{
	struct stat status;

	if ((path && strcmp(path, "-") != 0 ? stat(path, &status) : fstat(standard, &status)) ||
	    !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)))
		return (struct file_id){ 0 };
	return (struct file_id){ status.st_dev, status.st_ino };
}

struct file_id input_id(const char *path)
{
	return id_of(path, STDIN_FILENO);
}

enum harm outfile_harm(const char *path, const char *input)
{
	if (!is_same_file(id_of(path, STDOUT_FILENO), input_id(input)))
		return HARM_NONE;
	return is_descriptor(path) ? HARM_APPENDS : HARM_REPLACES;
}

int outfile_spare(const char *path, const char *input, struct error *err)
{
	enum harm harm = input ? outfile_harm(path, input) : HARM_NONE;

	if (harm == HARM_NONE)
		return 0;
	return fail_hint(err, -EEXIST, "write to another file",
			 "the output would %s %s, which is an input",
			 harm == HARM_REPLACES ? "replace" : "be added to",
			 strcmp(input, "-") != 0 ? input : "the file on standard input");
}

bool outfile_reader_left(const char *path)
{
	/* With no events asked for, this tells only of an error or a hang-up. */
	return !path && poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, 0) > 0;
}

bool outfile_is_terminal(const char *path)
{
	return (!path || !strcmp(path, "-")) && isatty(STDOUT_FILENO);
}
