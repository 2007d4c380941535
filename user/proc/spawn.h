/* Launches a command, held back before its exec so that probes can be in place from its first
 * instruction. It needs neither ptrace nor a signal: the child waits on a socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct spawn {
	pid_t pid;
	char *path;  /* the command, found on PATH */
	int channel; /* -1 once released */
};

int spawn_start(struct spawn *spawn, char *const *argv, struct error *err);

/* Lets the child exec, and returns once it has. With `await`, its environment asks an SDK that it
 * loads later to wait for the tracer (docs/sdk.md). */
int spawn_release(struct spawn *spawn, bool await, struct error *err);

/* Waits for the child's end and gives its exit code, 128 + N after signal N. A child that was never
 * released exits without running the command. */
int spawn_wait(struct spawn *spawn, uint64_t *peak_rss_bytes);

/* In a child about to exec: becomes the user who ran sudo, and keeps no capability of ours. */
bool spawn_drop_rights(void);
