/* Numbers and names as every format spells them for people. */
#pragma once

#include <stdio.h>

#include "model/recording.h"

/* Returned by value, for use as an argument: printf("%s", say_count(n).text). */
struct words {
	char text[40];
};

struct words say_count(uint64_t count);	 /* 1,234,567 */
struct words say_duration(double ns);	 /* 12.3 ms */
struct words say_bytes(uint64_t bytes);	 /* 4.5 MB */
struct words say_share(double fraction); /* 12.3% */

/* 0 if the whole is. */
double share_of(double part, double whole);

/* "file:line", "file", "[builtin]" or "", to be freed. */
char *say_place(const struct frame *frame);

/* The name, with its variant if it has one, to be freed. */
char *say_name(const struct frame *frame);

/* "name (place)", or the name alone, to be freed. */
char *say_frame(const struct frame *frame);

/* "opt_plus", "wrong map" or "guard_type: opt_plus", to be freed. */
char *say_exit(const struct row_key *key);
/* "Integer, Float", "Shape#area" or "Shape @sides", to be freed. */
char *say_operands(const struct operands *operands);
char *say_activity(enum activity activity);
char *say_thread(const struct row_key *key);

#define UNVERIFIED_BUILD "unverified build: no test has met it, so names and lines may be wrong"

/* What the rows hold, such as "opcode executions". */
const char *say_subject(const struct recording *rec);

/* What follows a VM's version: " (unverified build)" or "". */
const char *say_trust(const struct target_facts *target);

/* "myvm 1.2, PID 7" or "myvm 1.2, 9 processes in web.service", to be freed. */
char *say_target(const struct recording *rec);

/* "vmscope ops: myvm 1.2, PID 7", to be freed. */
char *say_title(const struct recording *rec);

/* Writes `text` as one line that is safe on a terminal. */
void put_printable(FILE *out, const char *text);
