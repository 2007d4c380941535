#include "capture/remote.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "host/helpers.h"

/* A walker reads a word at a time, and each read of the target is a system call. */
#define LINE_BYTES 512
#define LINES 128
#define MAX_MAP_ENTRIES 32768 /* a walker's maps are caches */
#define REFRESH_NS (20 * NS_PER_MS)

struct line {
	uint64_t number, walk;
	bool is_readable;
	char bytes[LINE_BYTES];
};

struct remote {
	struct names *names;
	const struct walker *walker;
	struct settings settings;
	struct host host;
	uint64_t walks;
	struct line lines[LINES];
};

static const struct line *line_at(struct remote *remote, uint64_t number)
{
	struct line *line = &remote->lines[number % LINES];

	if (line->number != number || line->walk != remote->walks) {
		line->number = number;
		line->walk = remote->walks;
		line->is_readable = !process_read(remote->names->instance->proc,
						  number * LINE_BYTES, line->bytes, LINE_BYTES);
	}
	return line;
}

static bool read_target(void *remote, __u64 address, void *into, __u32 size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const struct line *line = line_at(remote, (address + done) / LINE_BYTES);
		size_t skipped = (address + done) % LINE_BYTES;

		if (!line->is_readable)
			return false;
		part = MIN(size - done, LINE_BYTES - skipped);
		memcpy((char *)into + done, line->bytes + skipped, part);
	}
	return true;
}

static void take_record(void *remote, const void *record, __u64 size)
{
	__u16 kind = ((const struct record_head *)record)->kind;

	if (kind == RECORD_PIECE || kind == RECORD_CODE)
		names_record(((struct remote *)remote)->names, record, size);
}

struct remote *remote_open(struct names *names, unsigned depth)
{
	const struct walker *walker = walker_find(names->instance->plan->object);
	struct remote *remote = walker ? xcalloc(1, sizeof(*remote)) : NULL;

	if (!remote)
		return NULL;
	remote->names = names;
	remote->walker = walker;
	remote->settings.depth = depth;
	remote->settings.native = names->instance->request->native;
	remote->settings.jit_frame = names->instance->plan->interpreter.jit_frame;
	remote->host = (struct host){ .read = read_target, .take = take_record, .context = remote };
	return remote;
}

/* Makes this the host whose program is running. */
static struct walk_setup enter(struct remote *remote, struct thread_ref *thread)
{
	const struct instance *instance = remote->names->instance;
	const struct unwind_table *table = &remote->names->unwinding;

	if (host_entry_count(&remote->host) > MAX_MAP_ENTRIES)
		host_empty_maps(&remote->host);
	remote->walks++;
	thread->bias = instance->vm.module->bias;
	remote->host.hit = (struct hit){ thread->regs, thread->tls, .id = thread->id };
	remote->host.unwind_rows = table->rows.items;
	remote->host.unwind_regions = table->regions;
	host = &remote->host;
	return (struct walk_setup){ instance->config, instance->plan->config_size,
				    &remote->settings, remote->names->generation,
				    table->first_region };
}

uint64_t remote_state(struct remote *remote, struct thread_ref thread)
{
	const struct walk_setup setup = enter(remote, &thread);

	return remote->walker->find_state(&setup, &thread);
}

static struct walked walk(struct remote *remote, struct thread_ref thread,
			  const struct stack *caller)
{
	const struct walk_setup setup = enter(remote, &thread);
	const struct stack_record *raw = remote->walker->walk(&setup, &thread);

	return weave(remote->names,
		     (struct raw_stack){ raw->frames, raw->depth, raw->end, clock_ns() }, caller);
}

/* A thread may sleep for good in a library that has only just been loaded. */
struct walked remote_walk(struct remote *remote, struct thread_ref thread,
			  const struct stack *caller)
{
	struct walked walked = walk(remote, thread, caller);

	if (!remote->settings.native || walked.end != STACK_FAILED ||
	    clock_ns() < remote->names->refreshed_at + REFRESH_NS)
		return walked;
	names_refresh(remote->names);
	return walk(remote, thread, caller);
}

void remote_close(struct remote *remote)
{
	if (remote)
		host_empty_maps(&remote->host);
	free(remote);
}
