/* The flow of execution, as a stream of steps. capture/ puts them into a sink, which keeps the last
 * ones or writes them out. Each thread's steps are in order; threads alternate in runs. */
#pragma once

#include "model/symbols.h"

#define STEP_MAX_VALUES 32
#define STEP_VALUE_BYTES 60
#define STEP_ARGC_UNKNOWN 0xff
#define STEP_NO_OFFSET UINT32_MAX

enum step_kind {
	STEP_ENTER,
	STEP_EXIT,
	STEP_RESUME, /* a coroutine goes on, or one of its frames does */
	STEP_SUSPEND,
	STEP_OP,
	STEP_SIDE_EXIT,
	STEP_GAP,
	STEP_KINDS,
};

enum gap_cause {
	GAP_RING_FULL,
	GAP_SLOW_READER,
	GAP_NOT_SHOWN, /* by --on-exit */
	/* How many steps these hold is unknown. */
	GAP_BUDGET,
	GAP_UNREAD,
	GAP_KILLED,
	GAP_CAUSES,
};

/* As the VM printed it. An empty one that is cut stands for values past the limit. */
struct step_value {
	uint8_t size;
	bool cut;
	char bytes[STEP_VALUE_BYTES];
};

/* The texts and frames are interned. */
struct step {
	uint64_t time_ns; /* since tracing began */
	union {
		const struct frame *function; /* NULL if it was entered inside a gap */
		const char *op;		      /* NULL if a side exit has none */
	};
	union {
		uint32_t id;	 /* of the function */
		uint32_t offset; /* of the opcode */
		const char *reason;
		uint64_t lost; /* a gap's steps, or 0 if unknown */
	};
	int32_t pid, tid;
	uint16_t depth; /* of the frame, from 1; 0 is outside any that was seen */
	uint8_t kind, argc, cause, value_count;
};

/* `values` has step->value_count items. Neither need outlive the call. */
struct step_sink {
	void (*put)(struct step_sink *sink, const struct step *step,
		    const struct step_value *values);
};

/* Which steps are wanted, and where they go. NULL and 0 stand for any. */
struct timeline {
	struct step_sink *sink;
	uint64_t started_ns;
	const char *function;
	unsigned depth;
	int tid;
};

/* The frame that a running coroutine takes, beneath its own. */
extern const struct frame coroutine_frame;

/* One number for each thread of each process. */
static inline uint64_t step_thread(const struct step *step)
{
	return (uint64_t)step->pid << 32 | (uint32_t)step->tid;
}

/* A gap at the time and in the thread of `at`. */
struct step step_gap(const struct step *at, enum gap_cause cause, uint64_t lost);
