/* An instance is one process under one plan: all that changes while it is traced. */
#pragma once

#include "vm/plan.h"

/* The name of function 0, which stands for all those past a limit. */
#define OTHER_FUNCTIONS "[other functions]"

/* What BPF read of one code object when it first saw it. Each part has a NUL after it. */
struct raw_code {
	uint64_t id;
	struct {
		char *bytes; /* NULL if it was not sent, or could not be read */
		size_t size;
	} parts[CODE_PARTS];
};

/* What the adapter has seen of the process. The texts are from malloc. */
struct status {
	sentence_list warnings; /* for the report; the plan's come first */
	char *notice;		/* said on stderr before tracing starts, or NULL */
	char *silence;		/* why the probes would never fire, and the cure; or NULL */
	struct error refusal;	/* a message here ends the tracing, and drops what it saw */
	unsigned measures;	/* the plan's, less what this process hides */
	bool incomplete;	/* some of the probes stay silent; a warning says why */
	bool outdated;		/* the process has more to probe now, so plan again */
	bool waiting;		/* the VM runs nothing until its probes are live: poll it soon */
};

struct instance {
	struct vm vm;
	const struct plan *plan;
	const struct request *request;
	const struct process *proc; /* NULL until a program runs; it may have ended */
	void *config; /* a copy of the plan's, to which attach() adds what is of this process */
	struct status status;
	void *state; /* the adapter's own, from malloc */
};

#define instance_warn(instance, ...) sentences_add(&(instance)->status.warnings, __VA_ARGS__)

/* Sets or, with NULL, clears the status's silence. */
void instance_silence(struct instance *instance, const char *why);

/* Whether its programs see every event. */
bool instance_is_exact(const struct instance *instance);

/* Reads the process at a link-time address of the VM's module. False if it cannot, as when the
 * module is not loaded yet. */
bool instance_read(const struct instance *instance, uint64_t address, void *buffer, size_t size);

/* The rest call the adapter's functions of the same names, or do what it does without them. */
int instance_attach(struct instance *instance, struct error *err);
void instance_poll(struct instance *instance);
void instance_report(struct instance *instance, struct recording *rec);
const struct frame *instance_describe(struct instance *instance, const struct raw_code *code,
				      struct symbols *symbols);
void instance_detach(struct instance *instance);

/* Whether instance_line() reads the code's parts, which must then be kept. */
bool instance_decodes_lines(const struct instance *instance);
uint32_t instance_line(struct instance *instance, const struct raw_code *code, uint32_t offset);

/* Names by the plan's tables. A number that they lack is named by that number. */
const char *instance_op(const struct instance *instance, uint64_t number, struct symbols *symbols);
const char *instance_reason(const struct instance *instance, uint64_t number,
			    struct symbols *symbols);
