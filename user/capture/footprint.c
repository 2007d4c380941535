#include "capture/footprint.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"

static uint64_t peak_bytes(const struct process *proc)
{
	return process_status_number(proc, "VmHWM") * 1024;
}

void footprint_look(struct footprint *footprint, const struct family *family, uint64_t now)
{
	const struct member *target = family->members.items[0];
	uint64_t peak = peak_bytes(&target->proc), bytes = 0;

	vec_each(member, &family->members)
		bytes += (*member)->tracee ? tracee_kernel_bytes((*member)->tracee) : 0;
	footprint->target_bytes = MAX(footprint->target_bytes, peak);
	footprint->kernel_bytes = MAX(footprint->kernel_bytes, bytes);
	footprint->next_look = now + MIN((now - target->since) / 20, NS_PER_SECOND);
}

/* getrusage() would count the program that started us too, from before its exec. */
uint64_t footprint_of_tracer(const struct footprint *footprint)
{
	struct process self;
	struct error ignored;
	uint64_t peak = process_open(&self, getpid(), &ignored) ? 0 : peak_bytes(&self);

	process_close(&self);
	return peak + footprint->kernel_bytes;
}
