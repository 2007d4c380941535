/* What only a kernel's version can tell, because trying it out could hang the machine. */
#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

/* Whether copy_from_user_nofault() may take a lock that the interrupted thread holds. Upstream
 * commit d319f344561d ended that. */
bool release_deadlocks_samplers(const struct utsname *name);
