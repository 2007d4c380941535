/* Turns a release's table into the layout that the walker reads by. */
#include "vm/cpython/cpython.h"

#define FIELD(member, names) LAYOUT_FIELD(struct cpython_layout, member, names)
#define OPTIONAL(member, names) LAYOUT_OPTIONAL(struct cpython_layout, member, names)

static const struct layout_field fields[] = {
	FIELD(runtime.interpreters_head, "_PyRuntimeState.interpreters.head"),
	OPTIONAL(runtime.tstate_current, "_PyRuntimeState.gilstate.tstate_current"),

	FIELD(interpreter.next, "PyInterpreterState.next"),
	FIELD(interpreter.threads_head,
	      "PyInterpreterState.threads.head|PyInterpreterState.tstate_head"),
	OPTIONAL(interpreter.recursion_limit, "PyInterpreterState.ceval.recursion_limit"),
	FIELD(interpreter.gc, "PyInterpreterState.gc"),
	FIELD(interpreter.collecting, "_gc_runtime_state.collecting"),
	OPTIONAL(interpreter.gil, "PyInterpreterState.ceval.gil"),
	FIELD(interpreter.last_holder, "_gil_runtime_state.last_holder"),

	FIELD(state.interp, "PyThreadState.interp"),
	OPTIONAL(state.attached, "PyThreadState.state"),
	OPTIONAL(state.current_executor, "PyThreadState.current_executor"),
	FIELD(state.next, "PyThreadState.next"),
	FIELD(state.thread_id, "PyThreadState.thread_id"),
	OPTIONAL(state.cframe, "PyThreadState.cframe"),
	FIELD(state.current_frame,
	      "PyThreadState.current_frame|_PyCFrame.current_frame|PyThreadState.frame"),
	OPTIONAL(state.cframe_previous, "_PyCFrame.previous"),
	FIELD(state.recursion, "PyThreadState.py_recursion_remaining|"
			       "PyThreadState.recursion_remaining|PyThreadState.recursion_depth"),
	OPTIONAL(state.recursion_limit,
		 "PyThreadState.py_recursion_limit|PyThreadState.recursion_limit"),

	FIELD(frame.executable,
	      "_PyInterpreterFrame.f_executable|_PyInterpreterFrame.f_code|PyFrameObject.f_code"),
	FIELD(frame.previous, "_PyInterpreterFrame.previous|PyFrameObject.f_back"),
	FIELD(frame.instruction,
	      "_PyInterpreterFrame.instr_ptr|_PyInterpreterFrame.prev_instr|PyFrameObject.f_lasti"),
	OPTIONAL(frame.owner, "_PyInterpreterFrame.owner"),
	OPTIONAL(frame.tlbc_index, "_PyInterpreterFrame.tlbc_index"),
	OPTIONAL(frame.stacktop, "_PyInterpreterFrame.stacktop"),
	OPTIONAL(frame.is_entry, "_PyInterpreterFrame.is_entry"),
	OPTIONAL(frame.f_frame, "PyFrameObject.f_frame"),
	OPTIONAL(frame.lasti_bytes, "bytes per f_lasti"),
	OPTIONAL(frame.first_c_owner, "FRAME_OWNED_BY_INTERPRETER|FRAME_OWNED_BY_CSTACK"),

	FIELD(code.size, "PyCodeObject.co_code_adaptive|sizeof(PyCodeObject)"),
	FIELD(code.argcount, "PyCodeObject.co_argcount"),
	FIELD(code.kwonlyargcount, "PyCodeObject.co_kwonlyargcount"),
	FIELD(code.flags, "PyCodeObject.co_flags"),
	FIELD(code.firstlineno, "PyCodeObject.co_firstlineno"),
	FIELD(code.filename, "PyCodeObject.co_filename"),
	FIELD(code.name, "PyCodeObject.co_qualname|PyCodeObject.co_name"),
	FIELD(code.linetable, "PyCodeObject.co_linetable|PyCodeObject.co_lnotab"),
	OPTIONAL(code.exceptiontable, "PyCodeObject.co_exceptiontable"),
	OPTIONAL(code.firsttraceable, "PyCodeObject._co_firsttraceable"),
	FIELD(code.bytecode, "PyCodeObject.co_code_adaptive|PyCodeObject.co_code"),
	OPTIONAL(code.version, "PyCodeObject.co_version"),
	OPTIONAL(code.tlbc, "PyCodeObject.co_tlbc"),
	OPTIONAL(code.tlbc_entries, "_PyCodeArray.entries"),
	FIELD(code.variadic_flags, "variadic co_flags"),

	FIELD(object.ob_type, "PyObject.ob_type"),
	FIELD(object.ob_size, "PyVarObject.ob_size"),
	FIELD(object.tp_name, "PyTypeObject.tp_name"),
	FIELD(object.tp_basicsize, "PyTypeObject.tp_basicsize"),
	FIELD(object.bytes_data, "PyBytesObject.ob_sval"),
	FIELD(object.length, "PyASCIIObject.length"),
	FIELD(object.kind_bit, "PyASCIIObject.state.kind:bit"),
	FIELD(object.compact_bit, "PyASCIIObject.state.compact:bit"),
	FIELD(object.ascii_bit, "PyASCIIObject.state.ascii:bit"),
	FIELD(object.ascii_data, "sizeof(PyASCIIObject)"),
	FIELD(object.compact_data, "sizeof(PyCompactUnicodeObject)"),
};

const char *cpython_read_layout(const struct layout_table *table, struct cpython_layout *at)
{
	const char *missing = layout_fill(table, fields, ARRAY_SIZE(fields), at);

	if (missing)
		return missing;
	at->frame.size = at->frame.lasti_bytes ? at->frame.instruction + sizeof(int32_t)
					       : at->frame.owner + sizeof(char);
	if (at->frame.size > CPYTHON_FRAME_BYTES)
		return "the frame";
	if (at->code.size > CPYTHON_CODE_BYTES)
		return "PyCodeObject";
	if (at->object.ascii_data > CPYTHON_HEAD_BYTES)
		return "PyASCIIObject";
	if (at->state.recursion_limit &&
	    at->state.recursion_limit != at->state.recursion + sizeof(int32_t))
		return "py_recursion_limit";
	return NULL;
}
