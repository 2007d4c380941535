/* Sizes a BPF object's maps, and picks its features, for one request and one process. */
#pragma once

#include "capture/options.h"
#include "probe/kernel.h"

/* `request` is that of the options, with its defaults filled in. */
struct settings settings_choose(const struct capture_options *options,
				const struct request *request, const struct plan *plan,
				const struct process *proc, const struct kernel *kernel);
