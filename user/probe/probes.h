/* One loaded BPF object: its programs, its maps and its ring buffer. Nothing is pinned, so all of
 * it goes when the tracer does. */
#pragma once

#include "probe/kernel.h"
#include "vm/adapter.h"

struct probes;

/* Called for each record of the ring; `size` is at least 4. */
typedef void record_handler(void *context, const void *record, size_t size);

/* Loads the programs that the plan names, and `calibrate`. Those that probes_run() takes are loaded
 * meanwhile on another thread, so that attaching need not wait for them. */
struct probes *probes_load(const struct plan *plan, const struct settings *settings,
			   const struct kernel *kernel, record_handler *handler, void *context,
			   struct error *err);
void probes_free(struct probes *probes);

/* For an object that has none of the shared maps. NULL, with errno, on failure. */
struct bpf_object *probes_open_image(const char *name);

const struct kernel *probes_kernel(const struct probes *probes);
volatile struct shared *probes_shared(const struct probes *probes);
volatile struct process_slot *probes_process(struct probes *probes, unsigned slot);

/* Readable when BPF asks for attention. */
int probes_ring_fd(const struct probes *probes);
void probes_consume(struct probes *probes);

/* Readable when the time in probes has passed shared.allowance_ns. The ring may be full then. */
int probes_alarm_fd(const struct probes *probes);
void probes_clear_alarm(struct probes *probes);

/* Returns once every hit that was being handled has finished. */
void probes_await_hits(const struct probes *probes);

/* A loaded program's descriptor, or a negative errno. */
int probes_program(const struct probes *probes, const char *name);

/* Runs a raw_tp program on this thread with one argument. Returns its result, or a negative errno.
 */
int probes_run(struct probes *probes, const char *program, uint64_t argument);

/* An element of an array map that was declared BPF_F_MMAPABLE; NULL if there is none such. */
const void *probes_element(struct probes *probes, const char *map, size_t index);

/* Visits every entry of a hash map. Those for which `visit` returns true are deleted. */
void probes_each_entry(struct probes *probes, const char *map,
		       bool (*visit)(void *context, const void *key, const void *value),
		       void *context);

/* The cost of all hits so far. This, probes_shared() and the alarm's functions may run aside. */
uint64_t probes_spent_ns(const struct probes *probes);

/* The kernel memory of the maps that this process's resident size does not include. */
uint64_t probes_kernel_bytes(const struct probes *probes);
