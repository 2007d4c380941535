#include "capture/account.h"

#include "base/clock.h"

static struct account *add(account_list *accounts, struct symbols *symbols, enum command command)
{
	struct account *account = xcalloc(1, sizeof(*account));

	account->collected_at = clock_ns();
	recording_init(&account->finished, symbols, command);
	vec_push(accounts, account);
	return account;
}

void accounts_init(account_list *accounts, struct symbols *symbols, enum command command)
{
	add(accounts, symbols, command);
}

struct account *accounts_find(account_list *accounts, enum parting parting, const char *vm,
			      pid_t pid, const enum unit *unit)
{
	const struct recording *first = &accounts->items[0]->finished;
	struct account *fresh;

	if (parting == PARTS_NONE)
		return accounts->items[0];
	vm = parting >= PARTS_BY_VM ? symbols_text(first->symbols, vm) : NULL;
	pid = parting >= PARTS_BY_PROCESS && vm ? pid : 0;
	vec_each(known, accounts)
		if ((*known)->vm == vm && (*known)->pid == pid &&
		    (!unit || !(*known)->traced || (*known)->unit == *unit))
			return *known;
	fresh = add(accounts, first->symbols, first->command);
	fresh->vm = fresh->finished.target.vm = vm;
	fresh->pid = pid;
	return fresh;
}

void account_close_span(struct account *account, const struct request *request, uint64_t now,
			struct recording *rec)
{
	*rec = account->finished;
	recording_init(&account->finished, rec->symbols, rec->command);
	rec->by_function = request->by_function;
	rec->grain = request->grain;
	rec->pairs = request->pairs;
	rec->wall = request->wall;
	rec->threads = request->threads;
	rec->start_unix_ns = clock_unix_ns(account->collected_at);
	rec->seconds = (double)(now - account->collected_at) / NS_PER_SECOND;
	coverage_report(&account->coverage, rec);
	account->collected_at = now;
	recording_copy_kind(rec, rec);
	/* A span in which no VM ran is still of the same kind as those before. */
	recording_copy_kind(&account->finished, rec);
}

static void free_account(struct account *account)
{
	recording_free(&account->finished);
	free(account);
}

void accounts_prune(account_list *accounts)
{
	size_t kept = 0;

	vec_each(account, accounts)
		if ((*account)->pid && !(*account)->members)
			free_account(*account);
		else
			accounts->items[kept++] = *account;
	accounts->count = kept;
}

void accounts_free(account_list *accounts)
{
	vec_each(account, accounts)
		free_account(*account);
	vec_free(accounts);
}
