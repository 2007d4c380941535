#include "jit/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "base/buffer.h"

#define MAX_MANGLED 1024
#define MAX_REFERENCES 24
#define MAX_PLAIN (16 << 10)
#define RUST_HASH_DIGITS 16

char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

/* libiberty's header would bring an xrealloc() of its own. */
int rust_demangle_callback(const char *name, int options, void (*add)(const char *, size_t, void *),
			   void *context);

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

struct plain_name {
	struct buffer text;
	jmp_buf too_long;
};

static void add_piece(const char *piece, size_t size, void *context)
{
	struct plain_name *plain = context;

	if (plain->text.count + size > MAX_PLAIN)
		longjmp(plain->too_long, 1);
	buffer_bytes(&plain->text, piece, size);
}

static bool run_rust_demangler(const char *name, struct plain_name *plain)
{
	if (setjmp(plain->too_long))
		return false;
	return rust_demangle_callback(name, 0, add_piece, plain);
}

/* Its references nest too. */
static char *demangle_rust(const char *name)
{
	struct plain_name plain = { 0 };

	if (run_rust_demangler(name, &plain))
		buffer_bytes(&plain.text, "", 1);
	else
		vec_free(&plain.text);
	return plain.text.items;
}

char *demangle(const char *name)
{
	char *plain = NULL;
	int status;

	if (!strncmp(name, "_Z", 2) && strlen(name) <= MAX_MANGLED && is_safe(name))
		plain = __cxa_demangle(name, NULL, NULL, &status);
	if (!strncmp(name, "_R", 2) && strlen(name) <= MAX_MANGLED)
		plain = demangle_rust(name);
	if (!plain)
		return xstrdup(name);
	drop_rust_hash(plain);
	return plain;
}
