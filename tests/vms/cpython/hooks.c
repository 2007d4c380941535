/* The SDK's callbacks for CPython, and the slow parts of its hooks. They read its structures
 * directly: its API could allocate, or raise an exception. */
#include "Python.h"

#include "pycore_code.h"
#include "pycore_frame.h"
#include "pycore_opcode_metadata.h"

#define HOOK_COLD
#include "hook_names.h"
#include "hooks.h"

#define BUILTIN_TAG 1	 /* of a PyMethodDef, as code */
#define ONLY_INNERMOST 1 /* of a thread state, as the context of a generator */
#define OPEN_SLOTS 256
#define NAME_BYTES 2048

/* By depth: the builtin that a frame is calling. The frame's own stack keeps it alive. */
static _Thread_local struct open_builtin {
	_PyInterpreterFrame *caller;
	PyObject *callable;
	PyMethodDef *method;
} * open_builtins;

extern const struct _PyCode8 _Py_InitCleanup; /* the code of a frame around __init__ */

static pthread_key_t freeing_key;
int hooks_open_builtins;

static void *tagged(void *pointer)
{
	return (void *)((uintptr_t)pointer | 1);
}

static PyThreadState *state_of(void *context)
{
	return (PyThreadState *)((uintptr_t)context & ~(uintptr_t)ONLY_INNERMOST);
}

static struct open_builtin *open_at(_PyInterpreterFrame *frame, int depth)
{
	struct open_builtin *open =
		open_builtins ? &open_builtins[(unsigned)depth % OPEN_SLOTS] : NULL;

	return open && open->caller == frame ? open : NULL;
}

void hooks_frame_pushed(PyThreadState *tstate)
{
	_PyInterpreterFrame *frame = tstate->current_frame;

	if (frame->owner == FRAME_OWNED_BY_GENERATOR)
		vmscope_resume(tagged(tstate));
	else
		vmscope_enter(tstate, frame->f_executable, HOOK_LEVEL(HOOK_DEPTH(tstate)),
			      _PyFrame_GetCode(frame)->co_argcount);
}

void hooks_frame_ends(PyThreadState *tstate)
{
	if (tstate->current_frame->owner == FRAME_OWNED_BY_GENERATOR)
		vmscope_yield();
	else
		vmscope_leave(HOOK_LEVEL(HOOK_DEPTH(tstate)));
}

/* As for sys.setprofile(), a builtin is a C function that bytecode calls. */
void hooks_builtin_called(PyThreadState *tstate, PyObject *callable)
{
	PyMethodDef *method = PyCFunction_Check(callable) ? ((PyCFunctionObject *)callable)->m_ml
			      : Py_IS_TYPE(callable, &PyMethodDescr_Type)
				      ? ((PyMethodDescrObject *)callable)->d_method
				      : NULL;
	int depth = HOOK_DEPTH(tstate);
	struct open_builtin *open;

	if (!method || vmscope_only_counting())
		return;
	if (!open_builtins) {
		open_builtins = calloc(OPEN_SLOTS, sizeof(*open_builtins));
		if (!open_builtins)
			return;
		pthread_setspecific(freeing_key, open_builtins);
	}
	open = &open_builtins[(unsigned)depth % OPEN_SLOTS];
	hooks_open_builtins += !open->caller;
	*open = (struct open_builtin){ tstate->current_frame, callable, method };
	vmscope_builtin_enter(tstate, tagged(method), HOOK_LEVEL(depth) + 1,
			      tstate->current_frame->instr_ptr->op.arg);
}

/* The builtin may have changed the depth's slot, by recursion, but never its level. */
void hooks_builtin_returned(PyThreadState *tstate)
{
	int depth = HOOK_DEPTH(tstate);
	struct open_builtin *open = open_at(tstate->current_frame, depth);

	vmscope_builtin_leave(tstate, HOOK_LEVEL(depth) + 1);
	if (!open)
		return;
	open->caller = NULL;
	hooks_open_builtins--;
}

/* The frame is still at its last instruction, which some handlers go on to read. */
void hooks_opcode(PyThreadState *tstate, _Py_CODEUNIT *instruction, int opcode)
{
	_PyInterpreterFrame *frame = tstate->current_frame;
	_Py_CODEUNIT *last = frame->instr_ptr;

	if (frame->owner == FRAME_OWNED_BY_CSTACK)
		return;
	frame->instr_ptr = instruction;
	vmscope_op_at(opcode, tstate, frame->f_executable,
		      _PyInterpreterFrame_LASTI(frame) * sizeof(_Py_CODEUNIT));
	frame->instr_ptr = last;
}

void hooks_guard_failed(PyThreadState *tstate, int reason, int opcode)
{
	vmscope_side_exit(tstate, reason, opcode, 0);
}

static const char *to_utf8(PyObject *string, char *text)
{
	static const unsigned char leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	char *end = text;

	for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(string) && end < text + NAME_BYTES - 5;
	     i++) {
		Py_UCS4 point = PyUnicode_READ_CHAR(string, i);
		int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

		*end++ = (char)(leads[more] | point >> 6 * more);
		while (more--)
			*end++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	}
	*end = '\0';
	return text;
}

static void describe_builtin(const PyMethodDef *method, struct vmscope_name *name)
{
	PyTypeObject *type = NULL;

	for (struct open_builtin *open = open_builtins; open < open_builtins + OPEN_SLOTS; open++) {
		PyObject *self;

		if (!open->caller || open->method != method)
			continue;
		if (!PyCFunction_Check(open->callable))
			type = PyDescr_TYPE(open->callable);
		else if ((self = PyCFunction_GET_SELF(open->callable)) && !PyModule_Check(self))
			type = PyType_Check(self) ? (PyTypeObject *)self : Py_TYPE(self);
	}
	snprintf(name->scratch, sizeof(name->scratch), "%s%s%s", type ? type->tp_name : "",
		 type ? "." : "", method->ml_name);
	name->name = name->scratch;
}

static void describe(void *context, const void *code, struct vmscope_name *name)
{
	static char texts[2][NAME_BYTES]; /* copied before the GIL is let go */
	const PyCodeObject *object = code;

	name->builtin = (uintptr_t)code & BUILTIN_TAG;
	if (name->builtin) {
		describe_builtin((const PyMethodDef *)((uintptr_t)code - BUILTIN_TAG), name);
		return;
	}
	name->name = to_utf8(object->co_qualname, texts[0]);
	name->file = to_utf8(object->co_filename, texts[1]);
	name->line = object->co_firstlineno;
}

static unsigned stack(void *context, struct vmscope_frame *frames, unsigned max)
{
	PyThreadState *tstate = state_of(context);
	int depth = HOOK_DEPTH(tstate);
	unsigned count = 0;

	if (context != tstate) {
		*frames = (struct vmscope_frame){ tstate->current_frame->f_executable, 0,
						  HOOK_LEVEL(depth) };
		return 1;
	}
	for (_PyInterpreterFrame *frame = tstate->current_frame; frame && count < max;
	     frame = frame->previous) {
		struct open_builtin *open = open_at(frame, depth);
		int line;

		if (frame->owner == FRAME_OWNED_BY_CSTACK)
			continue;
		if (open)
			frames[count++] = (struct vmscope_frame){ tagged(open->method), 0,
								  HOOK_LEVEL(depth) + 1 };
		line = PyUnstable_InterpreterFrame_GetLine(frame);
		if (count < max && frame->f_executable != (PyObject *)&_Py_InitCleanup)
			frames[count++] =
				(struct vmscope_frame){ frame->f_executable, line > 0 ? line : 0,
							HOOK_LEVEL(depth) };
		depth--;
	}
	return count;
}

static void free_open_builtins(void *slots)
{
	free(slots);
	open_builtins = NULL;
}

__attribute__((constructor)) static void make_key(void)
{
	pthread_key_create(&freeing_key, free_open_builtins);
}

VMSCOPE_DEFINE(.name = "python", .version = PY_VERSION, VMSCOPE_OPS(op_names),
	       VMSCOPE_REASONS(guard_names), .describe = describe, .stack = stack,
	       .exit_note = "CPython has no JIT here: an exit is a failed guard of a specialised "
			    "instruction, which then runs in its generic form.",
	       .op_forms = _PyOpcode_Deopt, .sampled_outside = 1);
