/* What one command saw in one span of time: its rows, and how far they can be trusted. capture/
 * writes it, every format reads it, and its JSON form is the saved file. */
#pragma once

#include "base/mem.h"
#include "model/loads.h"
#include "model/rows.h"

/* What a saved recording may hold. */
#define MAX_WARNINGS 1000
#define MAX_CAUSES 1000
#define MAX_SOURCES 500
#define MAX_PROCESSES 10000
#define MAX_SECONDS 1e10

#define GOVERNED_WARNING                                                                      \
	"this is an estimate: the probes were live for only part of the time, to stay under " \
	"the overhead budget; --exact counts every event"

enum command {
	COMMAND_OPS,
	COMMAND_CALLS,
	COMMAND_EXITS,
	COMMAND_STACKS,
	COMMAND_TRACE,
	COMMAND_COUNT,
};

/* In order of preference. */
enum source {
	SOURCE_SDK,
	SOURCE_SAMPLE,
	SOURCE_UPROBE,
	SOURCE_USDT,
	SOURCE_COUNT,
};

enum unit {
	UNIT_EXECUTIONS,
	UNIT_CALLS,
	UNIT_EXITS,
	UNIT_SAMPLES,
	UNIT_COUNT,
};

/* How finely `ops` is split, past its functions. */
enum grain {
	GRAIN_NONE,
	GRAIN_LINE,
	GRAIN_INSTRUCTION,
	GRAIN_COUNT,
};

/* What sampled stacks can tell apart. */
enum measure {
	MEASURE_BUILTINS = 1 << 0, /* from guest code */
	MEASURE_GC = 1 << 1,
	MEASURE_JIT = 1 << 2,
	MEASURE_ALL = (1 << 3) - 1,
};

/* As the command line and JSON spell them. */
extern const char *const command_names[COMMAND_COUNT];
extern const char *const source_names[SOURCE_COUNT];
extern const char *const unit_names[UNIT_COUNT];
extern const char *const grain_names[GRAIN_COUNT];

/* The index of `name` in one of those tables, or -1. */
int name_index(const char *const *names, int count, const char *name);

/* A count by cause. A cause is a short snake_case word, such as "map_full". */
struct cause {
	const char *name;
	uint64_t count;
};
typedef VEC(struct cause) cause_list;

uint64_t causes_total(const cause_list *causes);

struct target_facts {
	int pid;		  /* 0 if unknown, or if there are several */
	const char *vm, *version; /* NULL if unknown, or if they differ */
	const char *cgroup;	  /* its folder, or NULL */
	bool unverified;	  /* a build that no test has met, read with its nearest layout */
	bool unrated;		  /* saved by a release that did not say which it is */
	bool ended;
	int exit_code;		 /* -1 if unknown; 128 + N after signal N */
	uint64_t peak_rss_bytes; /* 0 if unknown */
};

/* One of several processes that were traced. */
struct traced_process {
	int pid;
	const char *vm, *version;
	enum source source;
	const char *service; /* its name in `serve`, or NULL */
};

/* One side exit or sample, kept by --last. */
struct kept_event {
	uint64_t id;	  /* grows from 1 */
	uint64_t time_ns; /* since tracing began */
	int tid;
	struct row_key key;
};

/* A file that frames name, as it was when they were recorded. */
struct source_file {
	const char *file;
	const char *path; /* where it was found */
	uint64_t bytes;
	uint32_t crc32;
	bool is_newer;	  /* than the process, which may have loaded an older text */
	bool has_changed; /* `text` is not what was recorded */
	const char *text; /* NULL unless it has been read to be shown; it is never saved */
};

struct recording {
	struct symbols *symbols; /* not owned; holds every text below */
	enum command command;
	enum source source;
	enum unit unit;
	bool by_function, pairs; /* which parts of an ops key are in use */
	enum grain grain;
	bool wall, threads;	/* and of a stacks key */
	bool exact;		/* every event of the span is in the rows */
	unsigned unmeasured;	/* stacks: bits of enum measure */
	uint64_t start_unix_ns; /* on the wall clock; 0 if unknown */
	double seconds;
	double covered_seconds; /* with probes live: less than `seconds` under the governor */
	double probe_seconds;	/* the target's time in probes; negative if not measured */
	struct loads loads;
	unsigned rate;		    /* samples a second of CPU time, or 0 */
	uint64_t tracer_peak_bytes; /* vmscope's own memory with its maps; 0 if unknown */
	struct target_facts target;
	VEC(struct traced_process) processes; /* by PID; empty if the target is a single one */
	cause_list losses; /* events that are in no row; their sum is JSON's `lost` */
	cause_list
		cuts; /* events with a part missing (outer frames, a name), or left out by design */
	cause_list jit_reasons; /* exits: the JIT's own counts, over all of `seconds` */
	VEC(struct source_file) sources;
	VEC(const char *) warnings;
	struct rows rows;
	struct rows paths;	       /* calls: count and self time by stack, if asked for */
	VEC(struct kept_event) recent; /* oldest first; smaller ids were evicted */
};

void recording_init(struct recording *rec, struct symbols *symbols, enum command command);
void recording_free(struct recording *rec);

/* A loss makes the recording inexact. A count of 0 does nothing. */
void recording_lose(struct recording *rec, const char *cause, uint64_t count);
void recording_cut(struct recording *rec, const char *cause, uint64_t count);
void recording_add_reason(struct recording *rec, const char *reason, uint64_t count);
uint64_t recording_lost(const struct recording *rec);

/* By an interned name; NULL if it has none such. */
struct source_file *recording_source(const struct recording *rec, const char *file);

/* Does nothing if it is known, or past MAX_PROCESSES. Its texts must be interned. */
void recording_add_process(struct recording *rec, struct traced_process process);

/* NULL if it is not listed. */
const struct traced_process *recording_process(const struct recording *rec, int pid);

/* Whether its processes hold more than one kind of VM. */
bool recording_is_mixed(const struct recording *rec);

bool recording_has_warning(const struct recording *rec, const char *sentence);

/* Adds a sentence, unless it is there already. Past a few that differ only in their numbers, or
 * MAX_WARNINGS in all, one says that there were more. */
void recording_warn(struct recording *rec, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Adds the rows, times, losses and warnings of a recording of the same command and symbols. The
 * target's facts and the recent events are left to the caller. */
void recording_merge(struct recording *into, const struct recording *from);

/* Makes `into` a recording of the same kind and target. That has no VM if its processes differ. */
void recording_copy_kind(struct recording *into, const struct recording *from);
