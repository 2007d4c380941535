/* The VMs that can describe their code in a jitdump file or a perf map. Each says in its own folder
 * how it is made to, and what its names mean. */
#pragma once

#include <stdbool.h>

struct jit_writer {
	const char *program, *library; /* patterns for the name of its ELF file */
	const char *advice;	       /* what makes it write a file */
	/* For a name in this VM's style, the part that is the same in every run and tier, to be
	 * freed; NULL for any other. */
	char *(*function_name)(const char *name);

	/* The rest is for a VM that `stacks` recognises even with no file, to give the advice. */
	const char *vm;
	const char *exports[3];		/* any of them shows that it is this VM */
	const char *file_flags[3];	/* any of them makes it write a file from the start */
	const char *frame_pointer_flag; /* NULL if its JIT always keeps them */
	const char *variables[3];	/* that hold more flags */
};

#define JIT_WRITER(id, ...)                                           \
	static const struct jit_writer id##_writer = { __VA_ARGS__ }; \
	static const struct jit_writer *const id##_writer_entry       \
		__attribute__((used, section("jit_writers"))) = &id##_writer

/* Weak, since a unit test links to none. */
extern const struct jit_writer *const __start_jit_writers[] __attribute__((weak));
extern const struct jit_writer *const __stop_jit_writers[] __attribute__((weak));

#define jit_writers_each(writer)                                             \
	for (const struct jit_writer *const *(writer) = __start_jit_writers; \
	     (writer) < __stop_jit_writers; (writer)++)

/* What makes the VM in the ELF file at `path` describe its code, or NULL if it is no known VM. */
const char *jit_advice(const char *path);

/* The function that some code was compiled from, with no address, counter or tier; to be freed. */
char *jit_function_name(const char *name);

/* For a `function_name`: `name` without the last character of `prefix` and the number after it;
 * NULL if it does not start so. */
char *jit_name_without_counter(const char *name, const char *prefix);
