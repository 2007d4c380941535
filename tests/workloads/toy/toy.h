/* A toy VM with every hook of the SDK, whose counts are plain arithmetic. It is valid C and C++,
 * and its hooks are spread over two files. */
#pragma once

#include "vmscope.h"

enum {
	OP_PUSH,
	OP_ADD,
	OP_CALL
};
enum {
	REASON_TYPE,
	REASON_OVERFLOW
};

struct code {
	char name[1024];
	unsigned line;
};

/* The context of the hooks: a frame, which links to its caller's. */
struct call {
	const struct code *code;
	const struct call *caller;
	unsigned level, line;
};

struct call toy_enter(const struct call *caller, const struct code *code);
void toy_leave(const struct call *call);

/* Each round: outer and inner are called once; PUSH runs twice, ADD and CALL once. */
void toy_run(long rounds);

int toy_main(int argc, char **argv);
