#include "proc/libraries.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/insn.h"
#include "proc/spawn.h"

extern const struct companion *const __start_companions[] __attribute__((weak));
extern const struct companion *const __stop_companions[] __attribute__((weak));

static void add_companions(const char *path, library_list *libraries)
{
	const char *name = basename(path);

	for (const struct companion *const *each = __start_companions; each < __stop_companions;
	     each++)
		if ((*each)->library && !strcmp(name, (*each)->library))
			vec_push(libraries,
				 xasprintf("%.*s%s", (int)(name - path), path, (*each)->opens));
}

static void add_own_companions(struct binary *program, library_list *libraries)
{
	char *path;

	for (const struct companion *const *each = __start_companions; each < __stop_companions;
	     each++)
		if ((*each)->of_program && (path = (*each)->of_program(program)))
			vec_push(libraries, path);
}

/* One of the paths that the ABI fixes: the program's own PT_INTERP could name anything. */
static const char *linker_for(const struct binary *program)
{
	struct extent segment;
	char path[PATH_MAX];

	if (binary_segment(program, PT_INTERP, &segment) &&
	    !binary_read_string(program, segment.address, path, sizeof(path)) &&
	    !strcmp(path, platform.musl_linker))
		return platform.musl_linker;
	return platform.glibc_linker;
}

void libraries_of(struct binary *bin, const char *program, library_list *libraries)
{
	const char *linker = linker_for(bin);
	size_t capacity = 0;
	char *line = NULL;
	FILE *listing;
	int ends[2];
	pid_t child;

	add_own_companions(bin, libraries);
	if (pipe2(ends, O_CLOEXEC))
		return;
	child = fork();
	if (child == 0) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		if (spawn_drop_rights())
			execl(linker, linker, "--list", program, NULL);
		_exit(127);
	}
	close(ends[1]);
	listing = fdopen(ends[0], "r");
	/* Each line is "\tNAME => PATH (ADDRESS)". */
	while (getline(&line, &capacity, listing) > 0) {
		char *path = strstr(line, " => /"), *address = strrchr(line, '(');

		if (path && address > path) {
			address[-1] = '\0';
			vec_push(libraries, xstrdup(path + strlen(" => ")));
			add_companions(path + strlen(" => "), libraries);
		}
	}
	free(line);
	fclose(listing);
	if (child > 0)
		waitpid(child, NULL, 0);
}
