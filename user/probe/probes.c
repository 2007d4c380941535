#include "probe/probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/images.h"

#define DRAIN_BATCH 1024
#define VERIFIER_STATISTICS 4
#define HIT_WAIT_US 50
#define SIZE_FLAGS "--depth, --max-threads, --max-functions or --map-size"

struct mapped {
	const char *name;
	char *memory;
	size_t stride, count;
};

struct probes {
	struct kernel kernel;
	struct bpf_object *object;
	struct bpf_object *runnable; /* the same image and maps, for probes_run(); or NULL */
	pthread_t loader;	     /* of `runnable`; 0 once it has been joined */
	struct ring_buffer *ring, *alarms;
	int alarm_fd;
	bool serves_many;
	record_handler *handler;
	void *context;
	size_t budget; /* records that this round of consuming may still take */
	volatile struct shared *shared;
	struct mapped works;
	VEC(struct mapped) mapped;
};

/* libbpf's messages and the verifier's log are for developers. */
static bool is_debugging(void)
{
	return getenv("VMSCOPE_DEBUG");
}

/* libbpf reports a lack of descriptors or memory as missing BTF, or as a missing feature. The true
 * cause is still in errno when it complains. */
static _Thread_local int shortage;

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	bool wanted = level != LIBBPF_DEBUG || strstr(format, "PROG LOAD LOG");

	if (error_is_shortage(errno))
		shortage = errno;
	return wanted && is_debugging() ? vfprintf(stderr, format, args) : 0;
}

struct bpf_object *probes_open_image(const char *name)
{
	libbpf_set_print(print_libbpf);
	return images_open(name);
}

static bool is_wanted(const struct plan *plan, const char *program)
{
	vec_each(site, &plan->sites)
		if (!strcmp(site->program, program))
			return true;
	return (!strcmp(program, "calibrate") && (plan->sites.count || !plan->sampler)) ||
	       (plan->sampler && !strcmp(plan->sampler, program));
}

static void choose_programs(struct probes *probes, const struct plan *plan)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, probes->object) {
		bpf_program__set_autoload(program, is_wanted(plan, bpf_program__name(program)));
		if (is_debugging())
			bpf_program__set_log_level(program, VERIFIER_STATISTICS);
		if (probes->kernel.uprobe_multi &&
		    bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
			bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
	}
}

static int configure(struct bpf_object *object, const struct plan *plan,
		     const struct settings *settings)
{
	const struct {
		const char *map;
		uint32_t entries;
	} sizes[] = {
		{ "works", settings->work_slots },
		{ "ring", settings->ring_bytes },
		{ "counts", settings->map_entries },
		{ "paths", settings->paths ? settings->map_entries : 1 },
		{ "unwind_rows", settings->unwind_rows ?: 1 },
		{ "unwind_regions", settings->native ? 2 * MAX_REGIONS : 1 },
		{ "threads", settings->thread_slots },
		{ "shadows", settings->thread_slots },
		{ "op_counts", settings->thread_slots },
		{ "numbers", settings->function_slots - 1 ?: 1 },
	};
	struct bpf_map *map;
	int code = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if ((map = bpf_object__find_map_by_name(object, sizes[i].map)))
			bpf_map__set_max_entries(map, sizes[i].entries);
	bpf_object__for_each_map(map, object)
		if (!strncmp(bpf_map__name(map), "local_", strlen("local_")))
			bpf_map__set_max_entries(map, settings->locals);
	bpf_map__set_autocreate(bpf_object__find_map_by_name(object, "no_programs"),
				settings->live_tail_call);
	bpf_map__set_autocreate(bpf_object__find_map_by_name(object, "processes"),
				settings->process_slots > 1);
	bpf_map__set_autocreate(bpf_object__find_map_by_name(object, "ticking"),
				settings->process_slots > 1);
	if ((map = bpf_object__find_map_by_name(object, "shadows")))
		bpf_map__set_value_size(map, settings->depth * sizeof(struct shadow_frame));
	if ((map = bpf_object__find_map_by_name(object, "functions")))
		bpf_map__set_value_size(map,
					settings->function_slots * sizeof(struct function_stats));
	if ((map = bpf_object__find_map_by_name(object, ".rodata.vm")) && plan->config_size)
		code = bpf_map__set_initial_value(map, plan->config, plan->config_size);
	map = bpf_object__find_map_by_name(object, ".rodata.core");
	return code ?: bpf_map__set_initial_value(map, settings, sizeof(*settings));
}

/* Stopping now and then keeps a flood of records from starving the governor and the signals. */
static int on_record(void *context, void *record, size_t size)
{
	struct probes *probes = context;

	probes->handler(probes->context, record, size);
	size += BPF_RINGBUF_HDR_SZ;
	probes->budget -= size < probes->budget ? size : probes->budget;
	return probes->budget ? 0 : -EAGAIN;
}

static void *load_object(void *object)
{
	bpf_object__load(object);
	return NULL;
}

static bool is_runnable(const struct bpf_program *program)
{
	return bpf_program__type(program) == BPF_PROG_TYPE_RAW_TRACEPOINT;
}

static int start_loading_runnable(struct probes *probes, const char *image)
{
	struct bpf_program *program;
	struct bpf_map *map;
	bool any = false;
	int code = 0;

	bpf_object__for_each_program(program, probes->object)
		any |= is_runnable(program);
	if (!any)
		return 0;
	probes->runnable = images_open(image);
	if (!probes->runnable)
		return -errno;
	bpf_object__for_each_program(program, probes->runnable)
		bpf_program__set_autoload(program, is_runnable(program));
	bpf_object__for_each_map(map, probes->runnable) {
		const struct bpf_map *made =
			bpf_object__find_map_by_name(probes->object, bpf_map__name(map));

		if (!bpf_map__autocreate(made))
			bpf_map__set_autocreate(map, false);
		else if (!code)
			code = bpf_map__reuse_fd(map, bpf_map__fd(made));
	}
	return code ?: -pthread_create(&probes->loader, NULL, load_object, probes->runnable);
}

static void await_runnable(struct probes *probes)
{
	if (probes->loader)
		pthread_join(probes->loader, NULL);
	probes->loader = 0;
}

static const struct mapped *map_array(struct probes *probes, const char *name)
{
	const struct bpf_map *map;
	struct mapped fresh;

	vec_each(mapped, &probes->mapped)
		if (!strcmp(mapped->name, name))
			return mapped;
	map = bpf_object__find_map_by_name(probes->object, name);
	if (!map)
		return NULL;
	fresh = (struct mapped){ .name = bpf_map__name(map),
				 .stride = (bpf_map__value_size(map) + 7) & ~7UL,
				 .count = bpf_map__max_entries(map) };
	fresh.memory = mmap(NULL, fresh.stride * fresh.count, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);
	if (fresh.memory == MAP_FAILED)
		return NULL;
	vec_push(&probes->mapped, fresh);
	return &probes->mapped.items[probes->mapped.count - 1];
}

static int on_alarm(void *context, void *record, size_t size)
{
	(void)context, (void)record, (void)size;
	return 0;
}

static int map_memory(struct probes *probes)
{
	const struct mapped *works = map_array(probes, "works");

	if (!works)
		return -errno;
	probes->works = *works;
	probes->shared = (struct shared *)probes_element(probes, ".data.shared", 0);
	if (!probes->shared || !probes_process(probes, 0))
		return -errno;
	probes->ring = ring_buffer__new(probes_ring_fd(probes), on_record, probes, NULL);
	if (!probes->ring)
		return -errno;
	probes->alarm_fd = bpf_object__find_map_fd_by_name(probes->object, "alarms");
	probes->alarms = ring_buffer__new(probes->alarm_fd, on_alarm, NULL, NULL);
	return probes->alarms ? 0 : -errno;
}

static int load(struct probes *probes, const struct plan *plan, const struct settings *settings)
{
	int code;

	errno = shortage = 0;
	libbpf_set_print(print_libbpf);
	probes->object = images_open(plan->object);
	if (!probes->object)
		return -errno;
	choose_programs(probes, plan);
	code = configure(probes->object, plan, settings) ?: bpf_object__load(probes->object);
	return code ?: map_memory(probes) ?: start_loading_runnable(probes, plan->object);
}

static void explain(int code, const struct plan *plan, struct error *err)
{
	if (code == -EAGAIN) /* from pthread_create() */
		code = -ENOMEM;
	error_set_system(err, code, "%s the BPF programs for %s",
			 error_is_shortage(code) ? "cannot load" : "the kernel refused",
			 plan->object);
	if (code == -EPERM)
		error_hint(err, "BPF may be barred by lockdown, seccomp or a user namespace");
	else if (code == -E2BIG)
		error_hint(err, "lower " SIZE_FLAGS);
	else if (code == -ENOMEM)
		error_hint(err, MEMORY_CURE "; or lower " SIZE_FLAGS);
	else if (!error_is_shortage(code))
		error_hint(err, "vmscope needs Linux 6.1 or later; VMSCOPE_DEBUG=1 shows the log");
}

struct probes *probes_load(const struct plan *plan, const struct settings *settings,
			   const struct kernel *kernel, record_handler *handler, void *context,
			   struct error *err)
{
	struct probes *probes = xcalloc(1, sizeof(*probes));
	int code;

	*probes = (struct probes){ .kernel = *kernel, .handler = handler, .context = context };
	probes->serves_many = settings->process_slots > 1;
	code = load(probes, plan, settings);
	if (!code)
		return probes;
	explain(shortage ? -shortage : code, plan, err);
	probes_free(probes);
	return NULL;
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	vec_each(mapped, &probes->mapped)
		munmap(mapped->memory, mapped->stride * mapped->count);
	vec_free(&probes->mapped);
	ring_buffer__free(probes->ring);
	ring_buffer__free(probes->alarms);
	await_runnable(probes);
	bpf_object__close(probes->runnable);
	bpf_object__close(probes->object);
	free(probes);
}

const struct kernel *probes_kernel(const struct probes *probes)
{
	return &probes->kernel;
}

volatile struct shared *probes_shared(const struct probes *probes)
{
	return probes->shared;
}

volatile struct process_slot *probes_process(struct probes *probes, unsigned slot)
{
	return probes->serves_many ? (void *)probes_element(probes, "processes", slot)
				   : &probes->shared->process;
}

int probes_ring_fd(const struct probes *probes)
{
	return bpf_object__find_map_fd_by_name(probes->object, "ring");
}

void probes_consume(struct probes *probes)
{
	probes->budget = bpf_map__max_entries(bpf_object__find_map_by_name(probes->object, "ring"));
	ring_buffer__consume(probes->ring);
}

int probes_alarm_fd(const struct probes *probes)
{
	return probes->alarm_fd;
}

void probes_clear_alarm(struct probes *probes)
{
	ring_buffer__consume(probes->alarms);
}

static int program_in(const struct bpf_object *object, const char *name)
{
	const struct bpf_program *program = bpf_object__find_program_by_name(object, name);

	return program ? bpf_program__fd(program) : -ENOENT;
}

int probes_program(const struct probes *probes, const char *name)
{
	return program_in(probes->object, name);
}

int probes_run(struct probes *probes, const char *program, uint64_t argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

	await_runnable(probes);
	return bpf_prog_test_run_opts(program_in(probes->runnable, program), &run)
		       ?: (int)run.retval;
}

const void *probes_element(struct probes *probes, const char *map, size_t index)
{
	const struct mapped *mapped = map_array(probes, map);

	return mapped && index < mapped->count ? mapped->memory + index * mapped->stride : NULL;
}

void probes_each_entry(struct probes *probes, const char *name,
		       bool (*visit)(void *context, const void *key, const void *value),
		       void *context)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(probes->object, name);
	size_t key_size, value_size, batch;
	uint64_t place;
	char *keys, *values;
	int code = 0;

	if (!map)
		return;
	key_size = bpf_map__key_size(map);
	value_size = bpf_map__value_size(map);
	batch = value_size > 256 ? DRAIN_BATCH / 16 : DRAIN_BATCH;
	keys = xcalloc(batch, key_size);
	values = xcalloc(batch, value_size);
	for (void *from = NULL; !code; from = &place) {
		__u32 count = batch;

		code = bpf_map_lookup_batch(bpf_map__fd(map), from, &place, keys, values, &count,
					    NULL);
		for (size_t i = 0; (!code || code == -ENOENT) && i < count; i++)
			if (visit(context, keys + i * key_size, values + i * value_size))
				bpf_map_delete_elem(bpf_map__fd(map), keys + i * key_size);
	}
	free(keys);
	free(values);
}

static const volatile struct work_totals *work_slot(const struct probes *probes, size_t i)
{
	return (void *)(probes->works.memory + i * probes->works.stride);
}

uint64_t probes_spent_ns(const struct probes *probes)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < probes->works.count; i++)
		sum += work_slot(probes, i)->spent_ns;
	return sum;
}

/* A hit takes its slot, which is a full barrier, before it reads `shared`. So one that this does
 * not wait for has seen all that was written there before. */
void probes_await_hits(const struct probes *probes)
{
	atomic_thread_fence(memory_order_seq_cst);
	for (size_t i = 0; i < probes->works.count; i++) {
		const volatile struct work_totals *slot = work_slot(probes, i);
		uint64_t hits = slot->hits;

		while (slot->busy && slot->hits == hits)
			usleep(HIT_WAIT_US);
	}
	atomic_thread_fence(memory_order_seq_cst);
}

static uint64_t charged_bytes(int fd)
{
	char path[48], line[128];
	uint64_t bytes = 0;
	FILE *info;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	info = fopen(path, "re");
	if (!info)
		return 0;
	while (fgets(line, sizeof(line), info))
		if (!strncmp(line, "memlock:", strlen("memlock:")))
			bytes = strtoull(line + strlen("memlock:"), NULL, 10);
	fclose(info);
	return bytes;
}

uint64_t probes_kernel_bytes(const struct probes *probes)
{
	const struct bpf_map *map;
	uint64_t bytes = 0;

	bpf_object__for_each_map(map, probes->object) {
		bool resident = bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF;

		vec_each(mapped, &probes->mapped)
			resident |= !strcmp(mapped->name, bpf_map__name(map));
		if (!resident)
			bytes += charged_bytes(bpf_map__fd(map));
	}
	return bytes;
}
