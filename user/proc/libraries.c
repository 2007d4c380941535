#include "proc/libraries.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proc/spawn.h"

/* The path that the x86-64 ABI fixes. The program's own PT_INTERP could name anything. */
#define DYNAMIC_LINKER "/lib64/ld-linux-x86-64.so.2"

/* The JDK's launchers link to libjli, which then opens the VM that lies beside it. */
static void add_jvm(const char *path, library_list *libraries)
{
	const char *name = basename(path);

	if (!strcmp(name, "libjli.so"))
		vec_push(libraries, xasprintf("%.*sserver/libjvm.so", (int)(name - path), path));
}

void libraries_of(const char *program, library_list *libraries)
{
	size_t capacity = 0;
	char *line = NULL;
	FILE *listing;
	int ends[2];
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return;
	child = fork();
	if (child == 0) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		if (spawn_drop_rights())
			execl(DYNAMIC_LINKER, DYNAMIC_LINKER, "--list", program, NULL);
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
			add_jvm(path + strlen(" => "), libraries);
		}
	}
	free(line);
	fclose(listing);
	if (child > 0)
		waitpid(child, NULL, 0);
}
