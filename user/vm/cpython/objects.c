#include "vm/cpython/objects.h"

#include <string.h>

#define WORD sizeof(uint64_t)
#define MAX_ITEMS (1 << 22)
#define MAX_BASES 32
#define MAX_CHARS 256

#define FIELD(member, names) LAYOUT_FIELD(struct py_layout, member, names)
#define OPTIONAL(member, names) LAYOUT_OPTIONAL(struct py_layout, member, names)

static const struct layout_field fields[] = {
	FIELD(interp, "PyThreadState.interp"),
	FIELD(modules, "PyInterpreterState.imports.modules|PyInterpreterState.modules"),
	OPTIONAL(published_modules, "_Py_DebugOffsets.interpreter_state.imports_modules"),
	OPTIONAL(tasks_head, "_PyThreadStateImpl.asyncio_tasks_head"),
	OPTIONAL(gil.in_runtime, "_PyRuntimeState.ceval.gil"),
	OPTIONAL(gil.in_interpreter, "PyInterpreterState.ceval.gil"),
	FIELD(gil.size, "sizeof(_gil_runtime_state)"),
	FIELD(gil.locked, "_gil_runtime_state.locked"),
	FIELD(gil.last_holder, "_gil_runtime_state.last_holder"),
	FIELD(head, "sizeof(PyObject)"),
	FIELD(digits, "PyLongObject.long_value.ob_digit|PyLongObject.ob_digit"),
	FIELD(digit_bits, "PyLong_SHIFT"),
	FIELD(type.base, "PyTypeObject.tp_base"),
	FIELD(type.flags, "PyTypeObject.tp_flags"),
	FIELD(type.dictoffset, "PyTypeObject.tp_dictoffset"),
	FIELD(type.subclasses, "PyTypeObject.tp_subclasses"),
	OPTIONAL(type.cached_keys, "PyHeapTypeObject.ht_cached_keys"),
	OPTIONAL(type.managed_dict, "Py_TPFLAGS_MANAGED_DICT"),
	OPTIONAL(type.inline_values, "Py_TPFLAGS_INLINE_VALUES"),
	FIELD(tuple_items, "PyTupleObject.ob_item"),
	FIELD(list_items, "PyListObject.ob_item"),
	FIELD(set_mask, "PySetObject.mask"),
	FIELD(set_table, "PySetObject.table"),
	FIELD(set_entry, "sizeof(setentry)"),
	FIELD(referent, "PyWeakReference.wr_object"),
	FIELD(method_self, "PyMethodObject.im_self"),
	FIELD(closure, "PyFunctionObject.func_closure"),
	FIELD(cell, "PyCellObject.ob_ref"),
	FIELD(dict.keys, "PyDictObject.ma_keys"),
	FIELD(dict.values, "PyDictObject.ma_values"),
	OPTIONAL(dict.size, "PyDictKeysObject.dk_size"),
	OPTIONAL(dict.index_bytes, "PyDictKeysObject.dk_log2_index_bytes"),
	OPTIONAL(dict.kind, "PyDictKeysObject.dk_kind"),
	FIELD(dict.entries, "PyDictKeysObject.dk_nentries"),
	FIELD(dict.indices, "PyDictKeysObject.dk_indices"),
	OPTIONAL(dict.first_value, "PyDictValues.values"),
	OPTIONAL(dict.before, "bytes before an object: dict"),
	OPTIONAL(dict.values_before, "bytes before an object: values"),
	OPTIONAL(generator.frame, "PyGenObject.gi_frame"),
	OPTIONAL(generator.inner_frame, "PyGenObject.gi_iframe"),
	OPTIONAL(generator.state, "PyGenObject.gi_frame_state"),
	OPTIONAL(generator.created, "FRAME_CREATED"),
	OPTIONAL(generator.executing, "FRAME_EXECUTING"),
	OPTIONAL(stack.base, "PyFrameObject.f_valuestack"),
	OPTIONAL(stack.locals, "_PyInterpreterFrame.localsplus"),
	OPTIONAL(stack.top, "_PyInterpreterFrame.stackpointer|PyFrameObject.f_stacktop"),
	OPTIONAL(stack.depth, "_PyInterpreterFrame: depth of its stack|PyFrameObject.f_stackdepth"),
};

static const struct {
	const char *name;
	enum py_kind kind;
} kinds[] = {
	{ "str", PY_STR },
	{ "int", PY_INT },
	{ "dict", PY_DICT },
	{ "tuple", PY_TUPLE },
	{ "list", PY_LIST },
	{ "set", PY_SET },
	{ "cell", PY_CELL },
	{ "function", PY_FUNCTION },
	{ "method", PY_METHOD },
	{ "functools.partial", PY_PARTIAL },
	{ "frame", PY_FRAME },
	{ "generator", PY_GENERATOR },
	{ "coroutine", PY_GENERATOR },
	{ "async_generator", PY_GENERATOR },
	{ "coroutine_wrapper", PY_WRAPPER },
	{ "async_generator_asend", PY_WRAPPER },
	{ "async_generator_athrow", PY_WRAPPER },
	{ "_asyncio.Future", PY_FUTURE },
	{ "_asyncio.Task", PY_TASK },
};

bool py_init(struct py *py, const struct instance *instance)
{
	const struct cpython *python = cpython_of(&instance->vm);
	uint64_t published;

	*py = (struct py){ instance, .at = &python->at };
	if (layout_fill(python->table, fields, ARRAY_SIZE(fields), &py->of))
		return false;
	if (py->of.published_modules && instance->vm.build->verified &&
	    instance_read(instance, python->runtime.address + py->of.published_modules, &published,
			  WORD))
		py->of.modules = published;
	return true;
}

static uint64_t type_of(const struct py *py, uint64_t object)
{
	return object ? py_word(py, object + py->at->object.ob_type) : 0;
}

static enum py_kind kind_by_name(const struct py *py, uint64_t type)
{
	enum py_kind fallback = PY_OTHER;

	for (int i = 0; i < MAX_BASES && type; i++, type = py_word(py, type + py->of.type.base)) {
		char name[sizeof("async_generator_athrow")] = "";

		process_read(py->instance->proc, py_word(py, type + py->at->object.tp_name), name,
			     sizeof(name));
		for (size_t k = 0; k < ARRAY_SIZE(kinds); k++)
			if (!strncmp(name, kinds[k].name, sizeof(name)))
				return kinds[k].kind;
		if (!strncmp(name, "Task", sizeof(name)))
			fallback = PY_PURE_TASK;
	}
	return fallback;
}

enum py_kind py_kind(struct py *py, uint64_t object)
{
	uint64_t type = type_of(py, object);
	typeof(*py->types) *known = &py->types[type % PY_KNOWN_TYPES];

	if (known->address != type)
		*known = (typeof(*known)){ type, kind_by_name(py, type) };
	return known->kind;
}

char *py_text(struct py *py, uint64_t str)
{
	const typeof(py->at->object) *at = &py->at->object;
	uint8_t head[CPYTHON_HEAD_BYTES] = { 0 }, chars[MAX_CHARS * sizeof(uint32_t)];
	uint64_t length;
	size_t width;

	if (py_kind(py, str) != PY_STR ||
	    process_read(py->instance->proc, str, head, at->ascii_data))
		return NULL;
	memcpy(&length, head + at->length, sizeof(length));
	length = length < MAX_CHARS ? length : MAX_CHARS;
	width = CPYTHON_STATE(head, at->kind_bit, CPYTHON_KIND_MASK);
	if (width > sizeof(uint32_t) || !CPYTHON_STATE(head, at->compact_bit, 1) ||
	    process_read(py->instance->proc,
			 str + (CPYTHON_STATE(head, at->ascii_bit, 1) ? at->ascii_data
								      : at->compact_data),
			 chars, length * width))
		return NULL;
	return cpython_utf8(chars, length, width, NULL);
}

uint64_t py_number(const struct py *py, uint64_t object, bool wide)
{
	uint64_t digits = py_word(py, object + py->of.digits);

	return (uint32_t)digits | (wide ? digits >> 32 << py->of.digit_bits : 0);
}

/* To be freed; NULL if they cannot be read. */
static uint64_t *read_words(const struct py *py, uint64_t address, uint64_t count)
{
	uint64_t *words = count && count <= MAX_ITEMS ? xcalloc(count, WORD) : NULL;

	if (words && !process_read(py->instance->proc, address, words, count * WORD))
		return words;
	free(words);
	return NULL;
}

static uint64_t index_bytes(const struct py *py, uint64_t keys)
{
	uint64_t size = py_word(py, keys + (py->of.dict.size ?: py->of.dict.index_bytes));

	if (!py->of.dict.size)
		return 1ULL << (size & 63);
	return size * (size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4);
}

/* An entry ends with a key and a value. If `values` is not 0, the values are there instead. */
static void read_items(const struct py *py, uint64_t keys, uint64_t values, py_item_list *items)
{
	const struct process *proc = py->instance->proc;
	uint64_t count = (uint32_t)py_word(py, keys + py->of.dict.entries);
	size_t width = py->of.dict.kind && process_number(proc, keys + py->of.dict.kind, 1) ? 2 : 3;
	uint64_t *entries =
		read_words(py, keys + py->of.dict.indices + index_bytes(py, keys), count * width);
	uint64_t *apart = values ? read_words(py, values + py->of.dict.first_value, count) : NULL;

	for (uint64_t i = 0; entries && (apart || !values) && i < count; i++) {
		const uint64_t *end = entries + (i + 1) * width;
		struct py_item item = { width == 3 ? end[-3] : 0, end[-2],
					apart ? apart[i] : end[-1] };

		if (item.key && item.value)
			vec_push(items, item);
	}
	free(entries);
	free(apart);
}

void py_items(struct py *py, uint64_t dict, py_item_list *items)
{
	if (py_kind(py, dict) == PY_DICT)
		read_items(py, py_word(py, dict + py->of.dict.keys),
			   py_word(py, dict + py->of.dict.values), items);
}

void py_members(struct py *py, uint64_t collection, address_list *members)
{
	enum py_kind kind = py_kind(py, collection);
	uint64_t count = py_word(py, collection + py->at->object.ob_size), first, *words;
	size_t step = 1;

	if (kind == PY_TUPLE) {
		first = collection + py->of.tuple_items;
	} else if (kind == PY_LIST) {
		first = py_word(py, collection + py->of.list_items);
	} else if (kind == PY_SET) {
		first = py_word(py, collection + py->of.set_table);
		step = py->of.set_entry / WORD;
		count = (py_word(py, collection + py->of.set_mask) + 1) * step;
	} else {
		return;
	}
	words = read_words(py, first, count);
	for (uint64_t i = 0; words && i < count; i += step)
		if (words[i])
			vec_push(members, words[i]);
	free(words);
}

/* Takes `items`. */
static uint64_t find_item(struct py *py, py_item_list items, struct py_name *name)
{
	uint64_t found = 0;

	vec_each(item, &items)
		if (item->key == name->address)
			found = item->value;
	for (size_t i = 0; !found && i < items.count; i++) {
		char *text = py_text(py, items.items[i].key);

		if (text && !strcmp(text, name->text)) {
			name->address = items.items[i].key;
			found = items.items[i].value;
		}
		free(text);
	}
	vec_free(&items);
	return found;
}

/* Since 3.11 an instance has no dict until one is asked for, only values for its class's keys. */
static uint64_t bare_values(const struct py *py, uint64_t object, uint64_t type, uint64_t dict)
{
	if (py->of.dict.values_before)
		return py_word(py, object - py->of.dict.values_before);
	if (!py->of.type.inline_values)
		return dict & 1 ? dict + 1 : 0;
	if (dict || !(py_word(py, type + py->of.type.flags) & py->of.type.inline_values))
		return 0;
	return object + py_word(py, type + py->at->object.tp_basicsize);
}

uint64_t py_attribute(struct py *py, uint64_t object, struct py_name *name)
{
	uint64_t type = type_of(py, object), dict, values = 0;
	py_item_list items = { 0 };

	if (!type)
		return 0;
	if (py_word(py, type + py->of.type.flags) & py->of.type.managed_dict) {
		dict = py_word(py, object - py->of.dict.before);
		values = bare_values(py, object, type, dict);
	} else {
		dict = py_word(py, object + py_word(py, type + py->of.type.dictoffset));
	}
	if (values)
		read_items(py, py_word(py, type + py->of.type.cached_keys), values, &items);
	else
		py_items(py, dict, &items);
	return find_item(py, items, name);
}

uint64_t py_module(struct py *py, uint64_t state, const char *name)
{
	py_item_list modules = { 0 };

	py_items(py, py_word(py, py_word(py, state + py->of.interp) + py->of.modules), &modules);
	return find_item(py, modules, PY_NAME(name));
}
