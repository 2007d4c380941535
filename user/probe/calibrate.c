/* A trap costs from 200 to 1,600 ns, depending on the CPU, and BPF cannot see that time. So the
 * tracer probes two instructions of its own and times them. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "arch/uprobe.h"
#include "base/clock.h"
#include "probe/links.h"

#define ROUNDS 5
#define HITS 16

/* The median round: the best one would flatter, and one interrupt would spoil the mean. */
static uint32_t time_hit(void (*site)(void))
{
	uint64_t rounds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock_ns(), took;
		int at = round;

		for (int i = 0; i < HITS; i++)
			site();
		took = clock_ns() - start;
		for (; at && rounds[at - 1] > took; at--)
			rounds[at] = rounds[at - 1];
		rounds[at] = took;
	}
	return rounds[ROUNDS / 2] / HITS;
}

int links_calibrate(link_list *links, struct probes *probes, struct trap_cost *cost,
		    struct error *err)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct site sites[] = {
		{ .program = "calibrate", .address = (uintptr_t)calibration_emulated },
		{ .program = "calibrate", .address = (uintptr_t)calibration_stepped }
	};
	struct binary *self;
	Elf64_Ehdr header;
	int code;

	if (fd < 0 || pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return fail(err, -errno, "cannot read vmscope's own file to time a probe: %m");
	self = binary_open(fd, "vmscope", err);
	if (!self)
		return -ENOEXEC;
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		sites[i].address -= getauxval(AT_ENTRY) - header.e_entry;
	code = links_add_sites(links, probes, self, sites, ARRAY_SIZE(sites), getpid(), err);
	if (!code) {
		uint32_t stepped = time_hit(calibration_stepped);

		cost->trap_ns = time_hit(calibration_emulated);
		cost->step_ns = stepped > cost->trap_ns ? stepped - cost->trap_ns : 0;
	}
	binary_close(self);
	return code;
}
