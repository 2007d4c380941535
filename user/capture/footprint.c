#include "capture/footprint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"

/* The rest of a limit is for the names and rows of the processes that are traced already. */
#define ADMITTING_SHARE 0.8

static uint64_t own_bytes(const char *field)
{
	struct process self = { .directory = open("/proc/self", O_PATH | O_CLOEXEC) };
	uint64_t bytes = process_status_number(&self, field) * 1024;

	close(self.directory);
	return bytes;
}

void footprint_look(struct footprint *footprint, const struct process *target,
		    const struct pools *pools, uint64_t age_ns)
{
	uint64_t peak = target ? process_status_number(target, "VmHWM") * 1024 : 0;
	uint64_t bytes = pools_kernel_bytes(pools);

	footprint->target_bytes = MAX(footprint->target_bytes, peak);
	footprint->kernel_bytes = MAX(footprint->kernel_bytes, bytes);
	footprint->next_look = clock_ns() + MIN(age_ns / 20, NS_PER_SECOND);
}

/* getrusage() would count the program that started us too, from before its exec. */
uint64_t footprint_of_tracer(const struct footprint *footprint)
{
	return own_bytes("VmHWM") + footprint->kernel_bytes;
}

uint64_t footprint_now(void)
{
	return own_bytes("VmRSS") + pools_loaded_bytes();
}

int footprint_check(uint64_t most, struct error *err)
{
	if (!most || (double)footprint_now() < ADMITTING_SHARE * (double)most)
		return 0;
	return fail(err, -ENOMEM,
		    "vmscope is near its limit of %" PRIu64
		    " MB of memory; --max-memory raises that",
		    most >> 20);
}
