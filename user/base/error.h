/* An error for a person to read: what failed and why, then what to do about it. Functions fill one
 * in and return a negative errno. */
#pragma once

#include <stdbool.h>

struct error {
	char message[512];
	char hint[512]; /* empty if there is none */
};

void error_set(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sets the message, clears the hint, and is `code`: `return fail(err, -ENOENT, "no ...");` */
#define fail(err, code, ...)                      \
	({                                        \
		int fail_code_ = (code);          \
		error_set((err), __VA_ARGS__);    \
		fail_code_ < 0 ? fail_code_ : -1; \
	})

/* The same with a cure that needs no formatting. */
#define fail_hint(err, code, hint, ...)                        \
	({                                                     \
		int hint_code_ = fail(err, code, __VA_ARGS__); \
		error_hint((err), "%s", (hint));               \
		hint_code_;                                    \
	})

/* Whether an errno means that vmscope ran out of descriptors or memory. Such a failure says nothing
 * about the target, the kernel or the user's rights, and must not be blamed on them. */
bool error_is_shortage(int number);

void error_set_system(struct error *err, int number, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The message, then the system's words for `number`, an errno of either sign; for a shortage, the
 * cure too. It is the negative errno: `return fail_system(err, errno, "cannot open %s", path);` */
#define fail_system(err, number, ...)                               \
	({                                                          \
		int system_code_ = -__builtin_abs(number);          \
		error_set_system((err), system_code_, __VA_ARGS__); \
		system_code_ < 0 ? system_code_ : -1;               \
	})

/* Adds the cure to an error that has just been set. */
void error_hint(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

void error_print(const struct error *err);

/* One line on stderr, after "vmscope: ". Control characters are escaped. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
