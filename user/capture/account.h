/* What a session has seen of some of its processes: one part of its report. */
#pragma once

#include "capture/coverage.h"
#include "capture/options.h"

struct account {
	/* Whose it is, as far as the session keeps them apart. */
	const char *vm;
	pid_t pid;
	enum unit unit; /* once `traced` is not 0 */

	unsigned traced;  /* programs so far, less those whose results were dropped */
	unsigned members; /* that count in it now */
	/* Since the last collection or, before any, since its first program was traced. */
	uint64_t collected_at;
	struct recording finished; /* from tracees that have ended, and warnings about processes */
	struct coverage coverage;
};

/* The first is there from the start. It takes what is of no VM and, unless VMs are kept apart, the
 * first unit. */
typedef VEC(struct account *) account_list;

void accounts_init(account_list *accounts, struct symbols *symbols, enum command command);

/* Makes it if need be. `unit` is NULL for a VM that was refused. */
struct account *accounts_find(account_list *accounts, enum parting parting, const char *vm,
			      pid_t pid, const enum unit *unit);

/* Initialises `rec` with what it holds, and starts afresh. */
void account_close_span(struct account *account, const struct request *request, uint64_t now,
			struct recording *rec);

/* Drops those of single processes that have gone. */
void accounts_prune(account_list *accounts);
void accounts_free(account_list *accounts);
