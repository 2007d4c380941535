/* A sink that writes steps on a thread of its own, so that a slow reader stalls nothing else. Its
 * queue is bounded: what does not fit is counted, and a gap takes its place. */
#pragma once

#include <stdio.h>

#include "output/trace.h"

#define TRACE_QUEUE_BYTES (64 << 20)

struct trace_writer;

/* The thread takes no signal. */
struct trace_writer *trace_writer_open(FILE *out, const struct trace_format *format,
				       struct error *err);
struct step_sink *trace_writer_sink(struct trace_writer *writer);

/* Passes on the steps that wait for more to join them. False once writing has failed. */
bool trace_writer_flush(struct trace_writer *writer);

/* Whether any step has come, other than a gap. */
bool trace_writer_has_steps(const struct trace_writer *writer);

/* From now on a full queue makes the sink wait. Call it when no probe is left to look after. */
void trace_writer_be_patient(struct trace_writer *writer);

/* Waits for the queue, adds its losses to `rec`, ends the document, and frees. Returns the number
 * of steps written. Without `rec`, no more is written. */
uint64_t trace_writer_close(struct trace_writer *writer, struct recording *rec);
