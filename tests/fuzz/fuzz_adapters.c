/* A real VM is too large to mutate, so the input says how to spoil the reads of its file, as if the
 * target changed that meanwhile. FUZZ_VMS lists the files, with colons between them. */
#include <fcntl.h>

#include "tests/fuzz/input.h"
#include "vm/choice.h"

struct pick {
	uint8_t file, command, exact;
};

/* In one read of every `period`. */
struct damage {
	uint8_t period[2], phase[2], place[2], value;
};

static const struct damage *damages;
static size_t damage_count, reads;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for a wrapper */
ssize_t __real_pread(int fd, void *buffer, size_t size, off_t offset);

ssize_t __wrap_pread(int fd, void *buffer, size_t size, off_t offset)
/* NOLINTEND(bugprone-reserved-identifier) */
{
	ssize_t got = __real_pread(fd, buffer, size, offset);

	reads++;
	for (size_t i = 0; got > 0 && i < damage_count; i++) {
		const struct damage *d = &damages[i];
		size_t period = 1 + d->period[0] * (1 + d->period[1] % 16);

		if ((reads + (d->phase[0] | d->phase[1] << 8)) % period == 0)
			((uint8_t *)buffer)[(d->place[0] | d->place[1] << 8) % got] = d->value;
	}
	return got;
}

static char *choose_file(unsigned number)
{
	char *all = xstrdup(getenv("FUZZ_VMS")), *rest = all, *path;
	VEC(char *) paths = { 0 };

	while ((path = strsep(&rest, ":")))
		vec_push(&paths, path);
	path = xstrdup(paths.count ? paths.items[number % paths.count] : "");
	vec_free(&paths);
	free(all);
	return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct pick *pick = (const struct pick *)bytes;
	struct target target = { 0 };
	struct module module = { 0 };
	struct error err;

	if (size < sizeof(*pick))
		return 0;
	damage_count = reads = 0;
	module.path = choose_file(pick->file);
	module.binary = binary_open(open(module.path, O_RDONLY | O_CLOEXEC), module.path, &err);
	if (!module.binary)
		abort();
	target.label = xstrdup("input");
	vec_push(&target.modules, module);
	damages = (const struct damage *)(pick + 1);
	damage_count = (size - sizeof(*pick)) / sizeof(*damages);
	choice_try(&target,
		   &(struct request){ .command = pick->command % COMMAND_COUNT,
				      .source = -1,
				      .exact = pick->exact & 1 },
		   NULL, &err);
	damage_count = 0;
	target_free(&target);
	return 0;
}
