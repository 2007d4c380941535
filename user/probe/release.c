#include "probe/release.h"

#include <stdlib.h>
#include <string.h>

#define DEBIAN " Debian "

struct version {
	long major, minor, patch;
};

static struct version parse_version(const char *text)
{
	struct version version = { 0 };
	char *rest;

	version.major = strtol(text, &rest, 10);
	if (*rest == '.')
		version.minor = strtol(rest + 1, &rest, 10);
	if (*rest == '.')
		version.patch = strtol(rest + 1, &rest, 10);
	return version;
}

/* Debian's release keeps a patch level of 0, and its version string has the true one. */
static struct version upstream_version(const struct utsname *name)
{
	const char *debian = strstr(name->version, DEBIAN);
	struct version release = parse_version(name->release);
	struct version built = parse_version(debian ? debian + strlen(DEBIAN) : "");

	return built.major == release.major && built.minor == release.minor ? built : release;
}

bool release_deadlocks_samplers(const struct utsname *name)
{
	struct version v = upstream_version(name);

	return v.major == 6 &&
	       ((v.minor == 1 && v.patch < 36) || v.minor == 2 || (v.minor == 3 && v.patch < 10));
}
