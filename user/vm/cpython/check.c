/* Holds the layout against the running VM: the frames that it leads to must have code objects, and
 * those must have names. The VM runs on meanwhile, so one look that makes no sense proves little.
 */
#include <string.h>

#include "vm/cpython/cpython.h"

#define MAX_STEPS 32 /* through interpreters and their states */
#define MAX_FRAMES 4
#define LOOKS_AT_ONCE 16
#define PATIENT_POLLS 5 /* for a build with a table of its own */

enum verdict {
	NOTHING_SEEN,
	SENSE,
	NONSENSE,
};

struct look {
	const struct process *proc;
	const struct cpython_layout *at;
	bool checks_depth;
};

static uint64_t word_at(const struct look *look, uint64_t address)
{
	return process_word(look->proc, address);
}

static bool is_code(const struct look *look, uint64_t code)
{
	const typeof(look->at->object) *at = &look->at->object;
	uint64_t type = word_at(look, code + at->ob_type);
	uint64_t table = word_at(look, code + look->at->code.linetable);
	char name[sizeof("code")];

	return !process_read(look->proc, word_at(look, type + at->tp_name), name, sizeof(name)) &&
	       !memcmp(name, "code", sizeof(name)) &&
	       word_at(look, type + at->tp_basicsize) == look->at->code.size &&
	       word_at(look, word_at(look, table + at->ob_type) + at->tp_basicsize) ==
		       at->bytes_data + 1U;
}

static enum verdict judge_frames(const struct look *look, uint64_t frame)
{
	const typeof(look->at->frame) *at = &look->at->frame;
	enum verdict verdict = NOTHING_SEEN;

	for (int i = 0; i < MAX_FRAMES && frame; i++, frame = word_at(look, frame + at->previous)) {
		if (at->first_c_owner &&
		    process_number(look->proc, frame + at->owner, 1) == at->first_c_owner)
			continue;
		if (!is_code(look, CPYTHON_UNTAGGED(word_at(look, frame + at->executable))))
			return NONSENSE;
		verdict = SENSE;
	}
	return verdict;
}

static enum verdict judge_state(const struct look *look, uint64_t interpreter, uint64_t state)
{
	const struct cpython_layout *at = look->at;
	uint64_t holder =
		at->state.cframe_previous ? word_at(look, state + at->state.cframe) : state;

	if (!holder)
		return NONSENSE;
	if (look->checks_depth &&
	    process_number(look->proc, state + at->state.recursion_limit, sizeof(int32_t)) !=
		    process_number(look->proc, interpreter + at->interpreter.recursion_limit,
				   sizeof(int32_t)))
		return NONSENSE;
	return judge_frames(look, word_at(look, holder + at->state.current_frame));
}

/* Only an odd host deletes every state, so that is believed of a verified build alone. */
static enum verdict judge_interpreters(const struct look *look, uint64_t interpreter, bool verified)
{
	enum verdict worst = NOTHING_SEEN;
	uint64_t state = 0;
	int states = 0;

	for (int step = 0; step < MAX_STEPS && interpreter; step++) {
		enum verdict verdict;

		state = word_at(look, state ? state + look->at->state.next
					    : interpreter + look->at->interpreter.threads_head);
		if (!state) {
			interpreter = word_at(look, interpreter + look->at->interpreter.next);
			continue;
		}
		states++;
		verdict = judge_state(look, interpreter, state);
		if (verdict == SENSE)
			return SENSE;
		worst = verdict ?: worst;
	}
	return states || interpreter || verified ? worst : NONSENSE;
}

static enum verdict judge(const struct instance *instance)
{
	const struct cpython *python = cpython_of(&instance->vm);
	struct look look = { instance->proc, &python->at,
			     follows_frames(instance->request->command) &&
				     python->at.interpreter.recursion_limit };
	uint64_t interpreter;

	if (!instance_read(instance, python->runtime.address + python->at.runtime.interpreters_head,
			   &interpreter, sizeof(interpreter)) ||
	    !interpreter)
		return NOTHING_SEEN;
	return judge_interpreters(&look, interpreter, instance->vm.build->verified);
}

void cpython_check(struct instance *instance)
{
	struct cpython_state *progress = instance->state ?: xcalloc(1, sizeof(*progress));
	enum verdict verdict = NONSENSE;

	instance->state = progress;
	if (progress->is_checked)
		return;
	for (int i = 0; i < LOOKS_AT_ONCE && verdict == NONSENSE; i++)
		verdict = judge(instance);
	progress->is_checked = verdict == SENSE;
	if (verdict == NONSENSE && process_has_memory(instance->proc) &&
	    ++progress->failed_polls >= (instance->vm.build->verified ? PATIENT_POLLS : 1))
		cpython_refuse(&instance->vm, cpython_of(&instance->vm),
			       "but its threads' states are not laid out as vmscope expects",
			       &instance->status.refusal);
}
