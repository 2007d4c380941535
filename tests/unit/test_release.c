/* Which kernels a sampler is refused on, by what `uname -r` and `uname -v` print. */
#include <stdio.h>

#include "probe/release.c" /* NOLINT(bugprone-suspicious-include): not in the units' archive */
#include "unit.h"

static bool deadlocks(const char *release, const char *version)
{
	struct utsname name = { 0 };

	snprintf(name.release, sizeof(name.release), "%s", release);
	snprintf(name.version, sizeof(name.version), "%s", version);
	return release_deadlocks_samplers(&name);
}

START_TEST(the_fix_came_in_6_1_36_and_6_3_10)
{
	ck_assert(deadlocks("6.1", "#1 SMP") && deadlocks("6.1.35", "#1 SMP"));
	ck_assert(deadlocks("6.2.16-300.fc38.x86_64", "#1 SMP") && deadlocks("6.3.9-arch1", "#1"));
	ck_assert(!deadlocks("6.1.36", "#1 SMP") && !deadlocks("6.3.10", "#1 SMP"));
	ck_assert(!deadlocks("6.4.0", "#1") && !deadlocks("6.12.0", "#1") &&
		  !deadlocks("7.1.2", "#1"));
}
END_TEST

START_TEST(debians_patch_level_is_in_its_version_string)
{
	ck_assert(
		deadlocks("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
	ck_assert(!deadlocks("6.1.0-10-amd64",
			     "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)"));
	ck_assert(!deadlocks("6.1.90", "#1 SMP Debian 12"));
	ck_assert(deadlocks("6.1.20", "#1 SMP Debian "));
}
END_TEST

UNIT_MAIN(the_fix_came_in_6_1_36_and_6_3_10, debians_patch_level_is_in_its_version_string)
