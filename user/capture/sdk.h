/* The loader's side of the SDK's batches. BPF sees a thread's block only when it fills, so the
 * loader reads the blocks itself at both edges of the window. */
#pragma once

#include "capture/names.h"
#include "probe/probes.h"

struct sdk;

/* Notes where every counter stands. Call it before the probes are attached. */
struct sdk *sdk_open(struct names *names, struct probes *probes, const struct request *request);
void sdk_close(struct sdk *sdk);

/* Takes a RECORD_NAMES. */
void sdk_names_record(struct sdk *sdk, const void *record, size_t size);

/* Reads, from the VM's memory, the names for which the ring has had no room. */
void sdk_read_names(struct sdk *sdk);

/* Whether the VM has run nothing yet, and will wait for the tracer before it does. */
bool sdk_is_waiting(struct sdk *sdk);

/* Lets a waiting VM go on. Returns true while it should be called again soon. */
bool sdk_greet(struct sdk *sdk);

/* Brings BPF's maps up to date with the partial batches, and adds new opcode counts to `rec`.
 * False if the VM has ended with batches that were never seen. */
bool sdk_square_up(struct sdk *sdk, struct recording *rec, bool last);

/* For `calls`: moves what BPF has added up in its scratch slots into the maps. */
void sdk_empty_caches(struct sdk *sdk, struct recording *rec);

double sdk_ns_per_tick(const struct sdk *sdk);
