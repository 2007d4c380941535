#include "jit/demangle.h"

#include <stdbool.h>
#include <string.h>

#include "base/mem.h"

#define MAX_MANGLED 1024
#define MAX_REFERENCES 24
#define RUST_HASH_DIGITS 16

char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

/* References to earlier parts can nest, so the result can be exponential in their number. */
static bool is_safe(const char *name)
{
	unsigned references = 0;

	for (const char *at = name; (at = strpbrk(at, "STD")); at++)
		references +=
			*at == 'D'
				? at[1] == 'p'
				: at[1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] ==
					  '_';
	return references <= MAX_REFERENCES;
}

/* Rust's older scheme is C++'s with a hash as the last part. */
static void drop_rust_hash(char *name)
{
	char *last = strrchr(name, ':');

	if (last && last > name && last[1] == 'h' &&
	    strspn(last + 2, "0123456789abcdef") == RUST_HASH_DIGITS && !last[2 + RUST_HASH_DIGITS])
		last[-1] = '\0';
}

char *demangle(const char *name)
{
	char *plain = NULL;
	int status;

	if (!strncmp(name, "_Z", 2) && strlen(name) <= MAX_MANGLED && is_safe(name))
		plain = __cxa_demangle(name, NULL, NULL, &status);
	if (!plain)
		return xstrdup(name);
	drop_rust_hash(plain);
	return plain;
}
