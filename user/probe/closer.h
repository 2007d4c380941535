/* Closes links so that no signal can spoil it. The kernel restores the target's code as part of the
 * last close(), and gives up, for good, if the closing thread is being killed. A process that is
 * already dying takes no more signals. So each link is handed to a child, which then dies.
 *
 * Nothing here allocates from the heap or takes a lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The children that have not been waited for. NULL is empty. */
struct closer;

/* Takes over the descriptors, for `most` children, and returns without waiting for the kernel. */
void closers_start(struct closer **closers, const int *fds, size_t count, size_t most);

/* Whether every link is gone; with `wait`, it will be. */
bool closers_reap(struct closer **closers, bool wait);
