#include "arch/uprobe.h"

#include <errno.h>
#include <inttypes.h>

int uprobe_check(const struct binary *bin, uint64_t address, struct error *err)
{
	uint64_t offset;

	if (binary_offset_of(bin, address, &offset))
		return fail(err, -EFAULT, "the probe at %#" PRIx64 " lies outside its file",
			    address);
	if (uprobe_effect(bin, address) == UPROBE_HARMFUL)
		return fail_hint(
			err, -ENOTSUP, "use a sampled command, which places no probes",
			"the instruction at %#" PRIx64 " cannot be probed: the kernel "
			"would refuse it, or mistake it for another and corrupt the target",
			address);
	return 0;
}
