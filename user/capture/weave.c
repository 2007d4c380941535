#include "capture/weave.h"

#include <fnmatch.h>
#include <string.h>

#define ROOT_FRAMES 2 /* of a thread's machine stack: one of them is the C library's */

/* Frames go innermost first. In `machine`, NULL is a call of the interpreter's loop; in `guest`, it
 * ends the frames that one such call runs. */
typedef VEC(const struct frame *) frame_list;

struct weaver {
	struct names *names;
	const struct interpreter *interpreter;
	const struct raw_stack *raw;
	frame_list machine, guest, woven;
	const struct frame *own_work;
	size_t loops, runs, frames_since_library;
	bool has_gap, has_resumer;
};

static bool is_machine_frame(struct raw_frame raw)
{
	return !(raw.code & CODE_ID_BIT) &&
	       (raw.offset == FRAME_NATIVE || raw.offset == FRAME_GENERATED);
}

static bool is_mark(struct raw_frame raw, uint32_t mark)
{
	return !(raw.code & CODE_ID_BIT) && raw.offset == mark;
}

static bool matches(const char *const *patterns, const char *text)
{
	for (; patterns && *patterns && text; patterns++)
		if (!fnmatch(*patterns, text, 0))
			return true;
	return false;
}

static void add_gap(struct weaver *w, frame_list *list)
{
	const struct frame *gap =
		symbols_frame(w->names->symbols, (struct frame){ .native = true });

	if (!list->count || list->items[list->count - 1] != gap)
		vec_push(list, gap);
}

static void add_loop(struct weaver *w)
{
	vec_push(&w->machine, NULL);
	w->loops++;
}

/* A JIT's code is shown by its guest frames, unless the VM has named it. Code of a file that was
 * taken for such had only just been loaded, and was unwound by guesses. */
static void add_machine_frame(struct weaver *w, struct raw_frame raw, frame_list *list)
{
	const struct instance *instance = w->names->instance;
	const struct module *module = instance->vm.module;
	enum part_role role = interpreter_role(w->interpreter, raw.code - module->bias);
	bool is_generated = raw.offset == FRAME_GENERATED, from_jit = false, is_vms;
	const struct frame *frame =
		role || !raw.code
			? NULL
			: names_machine_frame(w->names, raw.code, w->raw->time_ns, &from_jit);

	is_vms = role || (frame && frame->file && !strcmp(frame->file, module->path));
	w->frames_since_library = frame && !is_vms ? 0 : w->frames_since_library + 1;
	if (frame && !matches(w->interpreter->folded, frame->name))
		vec_push(list, frame);
	if (frame)
		w->has_resumer |= matches(w->interpreter->resumers, frame->name) ||
				  matches(w->interpreter->resumers, basename(frame->file ?: ""));
	is_generated &= !frame || from_jit || is_vms;
	if (raw.offset == FRAME_GENERATED && !is_generated)
		w->has_gap = true;
	if (is_generated && !frame && instance->plan->native)
		vec_push(list, names_frame(w->names, (struct raw_frame){ raw.code, FRAME_NATIVE },
					   w->raw->time_ns));
	if (!is_generated && !role && (!frame || raw.offset == FRAME_GENERATED))
		add_gap(w, list);
	if (role == PART_LOOP || (is_generated && w->interpreter->jit_frame.kind))
		add_loop(w);
}

static void end_run(struct weaver *w)
{
	if (w->guest.count && w->guest.items[w->guest.count - 1]) {
		vec_push(&w->guest, NULL);
		w->runs++;
	}
}

/* Builtins outside the last call of the loop have no known place, but machine frames of their own.
 */
static void end_last_run(struct weaver *w)
{
	const struct frame **frames = w->guest.items;
	size_t start = w->guest.count;

	while (start && frames[start - 1] && frames[start - 1]->builtin)
		start--;
	if (start && !frames[start - 1])
		w->guest.count = start;
	end_run(w);
}

static void sort_frames(struct weaver *w)
{
	for (const struct raw_frame *raw = w->raw->frames; raw < w->raw->frames + w->raw->depth;
	     raw++)
		if (is_machine_frame(*raw))
			add_machine_frame(w, *raw, &w->machine);
		else if (is_mark(*raw, FRAME_BOUNDARY))
			end_run(w);
		else if (is_mark(*raw, FRAME_OWN_WORK))
			w->own_work = names_frame(w->names, *raw, w->raw->time_ns);
		else
			vec_push(&w->guest, names_frame(w->names, *raw, w->raw->time_ns));
	end_last_run(w);
}

/* Takes one call's frames from `*next` on. */
static void take_run(struct weaver *w, size_t *next)
{
	if (w->own_work)
		vec_push(&w->woven, w->own_work);
	w->own_work = NULL;
	for (; w->guest.items[*next]; ++*next)
		vec_push(&w->woven, w->guest.items[*next]);
	++*next;
}

/* While the loop is being entered or left, the innermost call has no frames, or its frames have no
 * call. So the two lists are matched from the root, unless one of them lacks its outer part. */
static bool matches_from_root(const struct weaver *w)
{
	const struct interpreter *interpreter = w->interpreter;

	return w->raw->end == STACK_WHOLE && !w->has_gap && !w->has_resumer &&
	       interpreter->parts.count && !(interpreter->resumes_unseen && w->loops > w->runs) &&
	       !(interpreter->outlasts_machine_stack && w->frames_since_library >= ROOT_FRAMES);
}

static void interleave(struct weaver *w)
{
	size_t next = 0, idle_loops = 0;

	sort_frames(w);
	if (matches_from_root(w)) {
		for (size_t run = w->loops; run < w->runs; run++)
			take_run(w, &next);
		idle_loops = w->loops > w->runs ? w->loops - w->runs : 0;
	}
	vec_each(frame, &w->machine)
		if (*frame)
			vec_push(&w->woven, *frame);
		else if (idle_loops)
			idle_loops--;
		else if (next < w->guest.count)
			take_run(w, &next);
	while (next < w->guest.count)
		take_run(w, &next);
}

static void keep_order(struct weaver *w, bool native)
{
	for (const struct raw_frame *raw = w->raw->frames; raw < w->raw->frames + w->raw->depth;
	     raw++)
		if (native && is_machine_frame(*raw))
			add_machine_frame(w, *raw, &w->woven);
		else
			vec_push(&w->woven, names_frame(w->names, *raw, w->raw->time_ns));
}

struct walked weave(struct names *names, struct raw_stack raw, const struct stack *caller)
{
	const struct instance *instance = names->instance;
	const struct request *request = instance->request;
	struct weaver w = { names, &instance->plan->interpreter, .raw = &raw };
	uint64_t unresolved = names->unresolved;
	enum stack_end end = raw.end;

	if (request->native && !instance->plan->native && !w.interpreter->shares_stack)
		interleave(&w);
	else
		keep_order(&w, request->native);
	if (w.has_gap && end == STACK_WHOLE)
		end = STACK_FAILED;
	if (request->native && w.woven.count > request->depth) {
		w.woven.count = request->depth;
		end = end == STACK_WHOLE ? STACK_CUT : end;
	}
	for (size_t i = w.woven.count; i--;)
		caller = symbols_stack(names->symbols, w.woven.items[i], caller);
	vec_free(&w.machine);
	vec_free(&w.guest);
	vec_free(&w.woven);
	return (struct walked){ caller, end, names->unresolved != unresolved };
}
