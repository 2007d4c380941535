#include "serve/spool.h"

#include "capture/session.h"
#include "model/import.h"

struct spool *spool_new(enum command command)
{
	struct spool *spool = xcalloc(1, sizeof(*spool));

	recording_init(&spool->total, &spool->symbols, command);
	return spool;
}

void spool_add(struct spool *spool, const struct recording *rec)
{
	struct recording copy;

	recording_import(&copy, &spool->symbols, rec);
	if (rec->processes.count || !spool->total.processes.count)
		session_accumulate(&spool->total, &copy);
	else /* no VM ran, so it is of no kind */
		recording_merge(&spool->total, &copy);
	recording_free(&copy);
}

size_t spool_bytes(const struct spool *spool)
{
	return symbols_memory(&spool->symbols) +
	       rows_count(&spool->total.rows) * sizeof(struct row);
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	recording_free(&spool->total);
	symbols_free(&spool->symbols);
	free(spool);
}
