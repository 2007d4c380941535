#include "capture/absence.h"

#include "base/clock.h"

/* With fewer samples than this to be expected, it is no surprise to get none. */
#define FEW_SAMPLES 5

void absence_look(struct absence *absence, const struct process *proc, uint64_t now, bool last)
{
	pid_list children = { 0 };
	size_t workers = 0;
	uint64_t cpu;

	if (absence->looked_at && now - absence->looked_at < NS_PER_SECOND && !last)
		return;
	cpu = process_cpu_ns(proc);
	if (!absence->looked_at)
		absence->cpu_before = cpu;
	if (cpu > absence->cpu_before)
		absence->cpu_ns = cpu - absence->cpu_before;
	absence->looked_at = now;
	process_children(proc, &children);
	vec_each(child, &children)
		workers += process_shares_program(proc, *child);
	if (children.count > absence->children)
		absence->children = children.count;
	if (workers > absence->workers)
		absence->workers = workers;
	vec_free(&children);
}

void absence_warn_of_workers(const struct absence *absence, const struct process *proc,
			     struct recording *rec)
{
	if (absence->workers)
		recording_warn(
			rec,
			"PID %d has child processes that run the same program, as a server's "
			"workers do, and they are not in this report; --children traces them too",
			proc->pid);
}

void absence_explain_empty(const struct absence *absence, const struct process *proc,
			   struct recording *rec)
{
	recording_warn(rec, "the probes were live, and saw no %s", unit_names[rec->unit]);
	if (absence->children && !absence->workers)
		recording_warn(rec,
			       "PID %d has child processes; --children traces those that run a VM",
			       proc->pid);
	if (rec->rate && absence->cpu_ns < FEW_SAMPLES * NS_PER_SECOND / rec->rate)
		recording_warn(rec,
			       "PID %d hardly ran, and only threads that use a CPU are sampled: it "
			       "was idle, waiting or stopped, or it ended too soon",
			       proc->pid);
}
