#include "probe/calibrate.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "arch/uprobe.h"
#include "base/clock.h"

#define ROUNDS 5
#define HITS 16
#define TICKS 12
#define TICK_PERIOD_NS 200000UL

/* Keeps the `count` greatest values, greatest first. */
static void rank(uint64_t *greatest, size_t count, uint64_t value)
{
	size_t at = count - 1;

	if (value <= greatest[at])
		return;
	for (; at && greatest[at - 1] < value; at--)
		greatest[at] = greatest[at - 1];
	greatest[at] = value;
}

/* The median round: the best one would flatter, and one interrupt would spoil the mean. */
static uint32_t time_hit(void (*site)(void))
{
	uint64_t rounds[ROUNDS] = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock_ns();

		for (int i = 0; i < HITS; i++)
			site();
		rank(rounds, ROUNDS, clock_ns() - start);
	}
	return rounds[ROUNDS / 2] / HITS;
}

struct binary *calibrate_add_sites(struct links *links, struct error *err)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct site sites[] = {
		{ .program = "calibrate", .address = (uintptr_t)calibration_emulated },
		{ .program = "calibrate", .address = (uintptr_t)calibration_stepped }
	};
	struct binary *self;
	Elf64_Ehdr header;

	if (fd < 0 || pread(fd, &header, sizeof(header), 0) != sizeof(header)) {
		error_set_system(err, errno, "cannot read vmscope's own file to time a probe");
		return NULL;
	}
	self = binary_open(fd, "vmscope", err);
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		sites[i].address -= getauxval(AT_ENTRY) - header.e_entry;
	if (!self || !links_add(links, self, sites, ARRAY_SIZE(sites), err))
		return self;
	binary_close(self);
	return NULL;
}

int calibrate_traps(struct links *links, struct trap_cost *cost)
{
	int code = links_open(links, getpid());
	uint32_t stepped;

	if (code)
		return code;
	stepped = time_hit(calibration_stepped);
	cost->trap_ns = time_hit(calibration_emulated);
	cost->step_ns = stepped > cost->trap_ns ? stepped - cost->trap_ns : 0;
	links_close(links);
	return 0;
}

/* Each tick shows as a gap between two reads of the time. The median is taken, since the few
 * greatest gaps may be other threads' turns. */
static int time_tick(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = TICK_PERIOD_NS };
	int clock = kernel_open_event(&attr, 0);
	uint64_t gaps[TICKS / 2] = { 0 }, last = clock_ns();

	if (clock < 0)
		return clock;
	for (uint64_t ran = 0; ran < TICKS * TICK_PERIOD_NS;) {
		uint64_t now = clock_ns();
		uint64_t gap = now - last < TICK_PERIOD_NS ? now - last : TICK_PERIOD_NS;

		rank(gaps, ARRAY_SIZE(gaps), gap);
		ran += gap;
		last = now;
	}
	close(clock);
	return (int)gaps[ARRAY_SIZE(gaps) - 1] ?: 1;
}

int calibrate_tick(void)
{
	static int tick_ns;

	if (tick_ns <= 0)
		tick_ns = time_tick();
	return tick_ns;
}
