#include "capture/pool.h"

#include <string.h>

#define MAX_CODE_BYTES (4 << 20)
#define CODE_BYTES_EACH (32 << 10)
#define IDLE_NS (60 * NS_PER_SECOND) /* a service's next worker may be about to start */

struct pool {
	struct pools *owner;
	struct probes *probes;
	struct event *has_records;
	uint64_t kernel_bytes;

	/* What a process must have in common with the others. */
	const struct build *build;
	const char *object, *sampler;
	void *config;
	size_t config_size;

	uint32_t map_entries;
	unsigned slots, taken, next_slot;
	uint64_t read_at, left_at, rotated_at, entries_at_rotation;
	struct reader *readers[]; /* by slot */
};

static uint64_t loaded_bytes;

#define each_reader(reader, pool)                                    \
	for (struct reader *const *(reader) = (pool)->readers;       \
	     (reader) < (pool)->readers + (pool)->slots; (reader)++) \
		if (*(reader))

static struct reader *reader_in(const struct pool *pool, unsigned slot)
{
	return slot < pool->slots ? pool->readers[slot] : NULL;
}

static void take_record(void *pool, const void *record, size_t size)
{
	struct reader *reader = reader_in(pool, ((const struct record_head *)record)->slot);

	if (reader)
		reader_take_record(reader, record, size);
}

static void set_off(evutil_socket_t fd, short what, void *event)
{
	(void)fd, (void)what;
	event_active(event, EV_TIMEOUT, 0);
}

static bool fits(const struct pool *pool, const struct build *build, const struct plan *plan)
{
	return pool->slots > 1 && pool->taken < pool->slots && pool->build == build &&
	       !strcmp(pool->object, plan->object) && !strcmp(pool->sampler, plan->sampler) &&
	       pool->config_size == plan->config_size &&
	       (!plan->config_size || !memcmp(pool->config, plan->config, plan->config_size));
}

static struct pool *load(struct pools *pools, const struct reader *reader, const struct plan *plan,
			 const struct kernel *kernel, struct event *wake, struct error *err)
{
	const struct settings *settings = reader->settings;
	struct pool *pool =
		xcalloc(1, sizeof(*pool) + settings->process_slots * sizeof(struct reader *));

	*pool = (struct pool){ .owner = pools,
			       .build = reader->instance->vm.build,
			       .object = plan->object,
			       .sampler = plan->sampler,
			       .config_size = plan->config_size,
			       .map_entries = settings->map_entries,
			       .slots = settings->process_slots,
			       .rotated_at = clock_ns() };
	pool->probes = probes_load(plan, settings, kernel, take_record, pool, err);
	if (!pool->probes) {
		free(pool);
		return NULL;
	}
	pool->config = plan->config_size ? xmemdup(plan->config, plan->config_size) : NULL;
	/* Edge-triggered: records that BPF sent without a wake-up can wait for the next step. */
	pool->has_records = event_watch(event_get_base(wake), probes_ring_fd(pool->probes),
					EV_READ | EV_PERSIST | EV_ET, set_off, wake);
	loaded_bytes += pool->kernel_bytes = probes_kernel_bytes(pool->probes);
	vec_push(&pools->all, pool);
	return pool;
}

static void free_pool(struct pool *pool)
{
	loaded_bytes -= pool->kernel_bytes;
	event_drop(&pool->has_records);
	probes_free(pool->probes);
	free(pool->config);
	free(pool);
}

static void unload(struct pool *pool)
{
	struct pools *pools = pool->owner;

	vec_each(known, &pools->all)
		if (*known == pool)
			*known = pools->all.items[--pools->all.count];
	free_pool(pool);
}

/* Slots are taken in turn, so one that was left rests for as long as it can. */
static unsigned take_slot(struct pool *pool, struct reader *reader)
{
	unsigned slot = pool->next_slot;

	if (pool->left_at)
		pool_read(pool, pool->left_at); /* which deletes what was left behind */
	while (pool->readers[slot])
		slot = (slot + 1) % pool->slots;
	pool->readers[slot] = reader;
	pool->next_slot = (slot + 1) % pool->slots;
	pool->taken++;
	return slot;
}

struct pool *pool_join(struct pools *pools, struct reader *reader, const struct plan *plan,
		       const struct kernel *kernel, struct event *wake, struct error *err)
{
	struct pool *pool = NULL;

	vec_each(known, &pools->all)
		if (reader->settings->process_slots > 1 &&
		    fits(*known, reader->instance->vm.build, plan))
			pool = *known;
	pool = pool ?: load(pools, reader, plan, kernel, wake, err);
	if (pool)
		reader_begin(reader, pool->probes, take_slot(pool, reader));
	return pool;
}

void pool_leave(struct pool *pool, const struct reader *reader)
{
	if (!pool)
		return;
	pool->readers[reader->slot] = NULL;
	pool->taken--;
	pool->left_at = clock_ns();
	if (pool->slots == 1)
		unload(pool);
}

struct reading {
	struct pool *pool;
	bool prune;
};

static bool take_entry(void *context, const void *key, const void *value)
{
	const struct reading *reading = context;
	uint32_t generation = ((const struct count_key *)key)->generation;
	struct reader *reader = reader_in(reading->pool, SLOT_OF_GENERATION(generation));

	if (reader)
		counts_take(&reader->counts, key, value);
	return !reader || (reading->prune && generation != reader->names.generation);
}

static void read_counts(struct pool *pool, bool prune)
{
	pool->read_at = clock_ns();
	probes_each_entry(pool->probes, "counts", take_entry, &(struct reading){ pool, prune });
	/* A stack is sent before its entry is made, so after this the ring holds none of theirs. */
	probes_consume(pool->probes);
}

void pool_read(struct pool *pool, uint64_t since)
{
	if (pool->read_at <= since)
		read_counts(pool, false);
}

static bool should_rotate(const struct pool *pool, uint64_t now)
{
	uint64_t fresh = probes_shared(pool->probes)->entries - pool->entries_at_rotation;
	uint64_t age = now - pool->rotated_at, code_bytes = 0;
	bool has_addresses = false;

	if (age > NS_PER_SECOND)
		each_reader(reader, pool)
		{
			code_bytes += (*reader)->names.code_bytes;
			has_addresses |= (*reader)->names.symbolizer != NULL;
		}
	/* A JIT reuses addresses, so native stacks are named afresh now and then. */
	return fresh >= pool->map_entries / 4 ||
	       code_bytes > MAX_CODE_BYTES + (uint64_t)pool->taken * CODE_BYTES_EACH ||
	       (age > 2 * NS_PER_SECOND && has_addresses && fresh);
}

/* Deleting an entry that a program is adding to would lose a count. So the loader starts a new
 * generation of keys, and reads and deletes the old one once no program can be using it. That keeps
 * memory flat however much code the target makes and frees. */
static void rotate(struct pool *pool, uint64_t now)
{
	pool->entries_at_rotation = probes_shared(pool->probes)->entries;
	pool->rotated_at = now;
	each_reader(reader, pool) reader_begin_generation(*reader);
	probes_await_hits(pool->probes);
	each_reader(reader, pool) reader_settle(*reader);
	read_counts(pool, true);
	each_reader(reader, pool) reader_drop_generation(*reader);
}

void pools_step(struct pools *pools, uint64_t now)
{
	for (size_t i = pools->all.count; i--;) {
		struct pool *pool = pools->all.items[i];

		probes_consume(pool->probes);
		if (!pool->taken && now > pool->left_at + IDLE_NS)
			unload(pool);
		else if (should_rotate(pool, now))
			rotate(pool, now);
	}
}

uint64_t pools_kernel_bytes(const struct pools *pools)
{
	uint64_t bytes = 0;

	vec_each(pool, &pools->all)
		bytes += probes_kernel_bytes((*pool)->probes);
	return bytes;
}

uint64_t pools_loaded_bytes(void)
{
	return loaded_bytes;
}

void pools_free(struct pools *pools)
{
	vec_each(pool, &pools->all)
		free_pool(*pool);
	vec_free(&pools->all);
}
