#include "capture/steps.h"

#include <string.h>

#include "bpf/vm/sdk/abi.h"

/* The fields of an EVENT_TEXT. */
#define TEXT_BYTES 12
#define TEXT_SIZE(what) ((what) >> 4 & 0xf)
#define TEXT_FIRST 0x100
#define TEXT_CUT 0x200

struct open_frame {
	const struct frame *function;
	uint32_t id;
};

struct steps_thread {
	struct step step; /* the latest; an opcode waits here for its values */
	struct step_value values[STEP_MAX_VALUES + 1];
	bool has_op;
	uint32_t window, depth;
	uint32_t inside;	    /* the depth of the outermost frame of --function, or 0 */
	struct open_frame frames[]; /* by depth; the first is unused */
};

static void put(struct steps *steps, struct steps_thread *thread)
{
	const struct timeline *timeline = steps->timeline;

	if (thread->depth >= steps->settings->depth)
		return; /* BPF has counted the frames */
	if ((timeline->function && !thread->inside) ||
	    (timeline->depth && thread->depth > timeline->depth) ||
	    (timeline->tid && thread->step.tid != timeline->tid)) {
		steps->filtered++;
		return;
	}
	thread->step.depth = thread->depth;
	timeline->sink->put(timeline->sink, &thread->step, thread->values);
}

static void end_op(struct steps *steps, struct steps_thread *thread)
{
	if (thread->has_op)
		put(steps, thread);
	thread->has_op = false;
	thread->step.value_count = 0;
}

static void put_gap(struct steps *steps, struct steps_thread *thread, enum gap_cause cause,
		    uint64_t lost)
{
	const struct timeline *timeline = steps->timeline;
	struct step gap = step_gap(&thread->step, cause, lost);

	/* The rest of its values are in the gap. */
	if (thread->has_op && thread->step.value_count)
		thread->values[thread->step.value_count - 1].cut = true;
	if (thread->has_op && thread->step.value_count <= STEP_MAX_VALUES)
		thread->values[thread->step.value_count++] = (struct step_value){ .cut = true };
	end_op(steps, thread);
	if (!timeline->tid || gap.tid == timeline->tid)
		timeline->sink->put(timeline->sink, &gap, NULL);
}

static void add_text(struct steps_thread *thread, const struct event *event)
{
	uint8_t *count = &thread->step.value_count;
	size_t size = TEXT_SIZE(event->what);
	struct step_value *value;

	if (event->what & TEXT_FIRST && *count <= STEP_MAX_VALUES)
		thread->values[(*count)++] = (struct step_value){ .cut = event->what & TEXT_CUT };
	if (!*count)
		return;
	value = &thread->values[*count - 1];
	if (size > TEXT_BYTES || value->size + size > STEP_VALUE_BYTES)
		return;
	memcpy(value->bytes + value->size, event, size);
	value->size += size;
}

static struct open_frame open_frame(struct steps *steps, uint32_t id)
{
	uint64_t unresolved = steps->names->unresolved;
	struct open_frame frame = { names_function(steps->names, id), id };

	steps->unresolved += steps->names->unresolved - unresolved;
	return frame;
}

static void put_frame(struct steps *steps, struct steps_thread *thread, enum step_kind kind)
{
	thread->step.kind = kind;
	thread->step.function = thread->frames[thread->depth].function;
	thread->step.id = thread->frames[thread->depth].id;
	put(steps, thread);
}

static void leave(struct steps *steps, struct steps_thread *thread, uint32_t depth,
		  enum step_kind kind)
{
	for (; thread->depth > depth; thread->depth--) {
		put_frame(steps, thread, kind);
		if (thread->inside == thread->depth)
			thread->inside = 0;
	}
}

static void enter(struct steps *steps, struct steps_thread *thread, const struct event *event)
{
	const char *wanted = steps->timeline->function;
	unsigned kind = EVENT_KIND(event->what);
	struct open_frame *frame;

	leave(steps, thread, event->level - 1, STEP_EXIT);
	if (thread->depth + 1 != event->level)
		return;
	frame = &thread->frames[++thread->depth];
	*frame = kind == EVENT_RESUME ? (struct open_frame){ &coroutine_frame, 0 }
				      : open_frame(steps, EVENT_FUNCTION(event->what));
	if (wanted && !thread->inside && !strcmp(frame->function->name, wanted))
		thread->inside = thread->depth;
	thread->step.argc = kind == EVENT_ENTER ? EVENT_ARGC(event->what) : STEP_ARGC_UNKNOWN;
	put_frame(steps, thread, kind == EVENT_ENTER ? STEP_ENTER : STEP_RESUME);
}

static bool is_batched(const struct steps *steps)
{
	return steps->names->instance->plan->batched;
}

/* A VM numbers the opcodes in its batches. Probes name them, as they do functions. */
static const char *op_name(struct steps *steps, uint32_t what)
{
	uint32_t number = (what >> 4) % SDK_MAX_OPS;

	if (!is_batched(steps))
		return open_frame(steps, EVENT_FUNCTION(what)).function->name;
	while (steps->ops.count <= number)
		vec_push(&steps->ops, NULL);
	if (!steps->ops.items[number])
		steps->ops.items[number] = names_op(steps->names, LABEL(number));
	return steps->ops.items[number];
}

static uint64_t label_of(uint32_t number)
{
	return number == SDK_NONE ? 0 : LABEL(number);
}

static void set_time(const struct steps *steps, struct steps_thread *thread, uint64_t time)
{
	if (is_batched(steps))
		time = steps->started.ns +
		       (int64_t)((double)(int64_t)(time - steps->started.ticks) *
				 steps->ns_per_tick);
	time -= steps->timeline->started_ns;
	if ((int64_t)time > (int64_t)thread->step.time_ns)
		thread->step.time_ns = time;
}

static void take_event(struct steps *steps, struct steps_thread *thread, const struct event *event)
{
	unsigned kind = EVENT_KIND(event->what);

	if (kind == EVENT_TEXT) {
		if (thread->has_op)
			add_text(thread, event);
		return;
	}
	end_op(steps, thread);
	if (kind == EVENT_CLOCK || kind > EVENT_TEXT)
		return;
	set_time(steps, thread, event->time);
	if (kind == EVENT_OP) {
		thread->step.kind = STEP_OP;
		thread->step.op = op_name(steps, event->what);
		thread->step.offset = event->level;
		thread->has_op = true;
	} else if (kind == EVENT_SIDE_EXIT) {
		thread->step.kind = STEP_SIDE_EXIT;
		thread->step.op = names_op(steps->names, label_of(event->level & 0xffff));
		thread->step.reason = names_reason(steps->names, label_of(event->level >> 16));
		put(steps, thread);
	} else if (kind == EVENT_ENTER || kind == EVENT_REENTER || kind == EVENT_RESUME) {
		if (event->level <= steps->settings->depth)
			enter(steps, thread, event);
	} else if (event->level < thread->depth) {
		struct open_frame *outermost = &thread->frames[event->level + 1];

		if (!outermost->function && EVENT_FUNCTION(event->what))
			*outermost = open_frame(steps, EVENT_FUNCTION(event->what));
		leave(steps, thread, event->level, kind == EVENT_YIELD ? STEP_SUSPEND : STEP_EXIT);
	}
}

/* A slot passes from thread to thread. */
static struct steps_thread *find_thread(struct steps *steps, uint32_t slot, uint32_t tid)
{
	struct steps_thread *thread;

	while (steps->threads.count <= slot)
		vec_push(&steps->threads, NULL);
	thread = steps->threads.items[slot];
	if (!thread) {
		thread = steps->threads.items[slot] =
			xcalloc(1, sizeof(*thread) +
					   (steps->settings->depth + 1) * sizeof(*thread->frames));
		thread->window = 1;
		thread->step.pid = steps->names->instance->proc->pid;
	}
	if (thread->step.tid != (int32_t)tid)
		end_op(steps, thread);
	thread->step.tid = (int32_t)tid;
	return thread;
}

static void mark_gaps(struct steps *steps, struct steps_thread *thread,
		      const struct events_head *head)
{
	if (head->lost)
		put_gap(steps, thread, GAP_RING_FULL, head->lost);
	if (head->missed)
		put_gap(steps, thread, GAP_UNREAD, 0);
	if (head->window != thread->window)
		put_gap(steps, thread, GAP_BUDGET, 0);
	thread->window = head->window;
	thread->depth = head->depth;
	for (uint32_t depth = head->kept + 1; depth <= head->depth; depth++)
		thread->frames[depth] = (struct open_frame){ 0 };
	if (thread->inside > head->kept)
		thread->inside = 0;
}

void steps_record(struct steps *steps, const void *record, size_t size)
{
	const struct events_head *head = record;
	const struct event *events = (const struct event *)(head + 1);
	struct steps_thread *thread;

	if (head->slot >= steps->settings->thread_slots || head->depth > steps->settings->depth)
		return;
	if (steps->ns_per_tick <= 0)
		steps->ns_per_tick = clock_ns_per_tick(steps->started);
	thread = find_thread(steps, head->slot, head->tid);
	mark_gaps(steps, thread, head);
	for (size_t i = 0; i < (size - sizeof(*head)) / sizeof(*events); i++)
		take_event(steps, thread, &events[i]);
	if (!is_batched(steps)) /* no values will come */
		end_op(steps, thread);
}

void steps_finish(struct steps *steps, struct probes *probes, uint32_t window, bool killed,
		  struct recording *rec)
{
	for (uint32_t slot = 0; slot < steps->settings->thread_slots; slot++) {
		const struct thread_state *state = probes_element(probes, "threads", slot);
		struct steps_thread *thread;

		if (!state || !state->tid)
			continue;
		thread = find_thread(steps, slot, state->tid);
		if (state->unsent)
			put_gap(steps, thread, GAP_RING_FULL, state->unsent);
		if (state->window != window)
			put_gap(steps, thread, GAP_BUDGET, 0);
		else if (killed)
			put_gap(steps, thread, GAP_KILLED, 0);
		end_op(steps, thread);
	}
	recording_cut(rec, "filtered", steps->filtered);
	recording_cut(rec, "unresolved_name", steps->unresolved);
}

void steps_free(struct steps *steps)
{
	vec_each(thread, &steps->threads)
		free(*thread);
	vec_free(&steps->threads);
	vec_free(&steps->ops);
}
