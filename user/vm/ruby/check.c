/* The self-check: reads what every running Ruby has, by the layout, and looks for sense. */
#include <string.h>

#include "vm/ruby/ruby.h"

#define MAX_TEXT 256

struct checker {
	const struct instance *instance;
	const struct ruby_build *ruby;
	const struct ruby_layout *layout;
};

/* 0 if it cannot be read. */
static uint64_t word(const struct checker *checker, uint64_t address)
{
	return process_word(checker->instance->proc, address);
}

static uint64_t variable(const struct checker *checker, uint64_t address)
{
	return address ? word(checker, checker->instance->vm.module->bias + address) : 0;
}

static bool has_type(const struct checker *checker, uint64_t object, uint32_t type)
{
	return (word(checker, object) & checker->layout->type.mask) == type;
}

static uint64_t array_item(const struct checker *checker, uint64_t array, uint64_t index)
{
	const struct ruby_layout *layout = checker->layout;
	uint64_t items = word(checker, array) & layout->array.embed_flag
				 ? array + layout->array.ary
				 : word(checker, array + layout->array.ptr);

	if (!has_type(checker, array, layout->type.array))
		return 0;
	return word(checker, items + index * sizeof(uint64_t));
}

char *ruby_read_string(const struct instance *instance, uint64_t string)
{
	const struct ruby_layout *layout = &ruby_build_of(&instance->vm)->config.layout;
	const struct process *proc = instance->proc;
	uint64_t flags = process_word(proc, string),
		 size = process_word(proc, string + layout->string.len);
	uint64_t bytes = string + layout->string.ary;
	char text[MAX_TEXT] = "";

	if (flags & layout->string.noembed)
		bytes = process_word(proc, string + layout->string.ptr);
	else if (layout->string.embed_len_mask)
		size = (flags & layout->string.embed_len_mask) >> layout->string.embed_len_shift;
	if ((flags & layout->type.mask) != layout->type.string || size >= sizeof(text) ||
	    process_read(proc, bytes, text, size))
		return NULL;
	return xstrdup(text);
}

static bool string_is(const struct checker *checker, uint64_t string, const char *wanted)
{
	char *text = ruby_read_string(checker->instance, string);
	bool is_equal = text && !strcmp(text, wanted);

	free(text);
	return is_equal;
}

/* The ID of a one-character operator is that character. */
static bool names_are_sound(const struct checker *checker)
{
	uint64_t names = array_item(checker, variable(checker, checker->ruby->config.id_names), 0);

	return string_is(checker, array_item(checker, names, (size_t)'+' * RUBY_ID_ENTRY_WORDS),
			 "+");
}

/* Releases that keep these in instance variables differ from all others in their frames. */
static bool classes_are_sound(const struct checker *checker)
{
	const struct ruby_layout *layout = checker->layout;
	uint64_t object = variable(checker, checker->ruby->object_class);
	uint64_t singleton = word(checker, object + checker->ruby->layout.klass);
	unsigned bit = layout->class.permanent_bit;

	if (!has_type(checker, object, layout->type.class) ||
	    (word(checker, object) & layout->type.singleton) ||
	    !(word(checker, singleton) & layout->type.singleton))
		return false;
	return !layout->class.classpath ||
	       (string_is(checker, word(checker, object + layout->class.classpath), "Object") &&
		word(checker, object + bit / 8) >> bit % 8 & 1 &&
		word(checker, singleton + layout->class.attached_object) == object);
}

static bool is_handler(const struct checker *checker, uint64_t address)
{
	for (size_t op = 0; op < checker->ruby->op_count; op++)
		if (checker->instance->vm.module->bias + checker->ruby->handlers[op] == address)
			return true;
	return false;
}

static bool code_is_sound(const struct checker *checker, uint64_t frame)
{
	const struct ruby_layout *layout = checker->layout;
	uint64_t body =
		word(checker, word(checker, frame + layout->frame.iseq) + layout->iseq.body);
	uint64_t start = word(checker, body + layout->iseq.iseq_encoded);
	uint64_t path = word(checker, body + layout->iseq.pathobj);
	uint64_t local = word(checker, body + layout->iseq.local_iseq);
	uint32_t words = word(checker, body + layout->iseq.iseq_size);
	uint32_t runs = word(checker, body + layout->iseq.insns_info_size);

	return is_handler(checker, word(checker, start)) &&
	       word(checker, frame + layout->frame.pc) - start <= words * sizeof(uint64_t) &&
	       runs && runs <= words &&
	       has_type(checker, word(checker, body + layout->iseq.label), layout->type.string) &&
	       has_type(checker, array_item(checker, path, 0) ?: path, layout->type.string) &&
	       local &&
	       word(checker, word(checker, local + layout->iseq.body) + layout->iseq.local_iseq) ==
		       local;
}

static uint64_t frame_flags(const struct checker *checker, uint64_t frame)
{
	return word(checker, word(checker, frame + checker->layout->frame.ep));
}

/* Only the two outermost frames of the main thread are read, as they hold still: a dummy, and the
 * script or a fiber's block. */
static bool frames_are_sound(const struct checker *checker, uint64_t vm)
{
	const struct ruby_layout *layout = checker->layout;
	uint64_t thread = word(checker, vm + checker->ruby->layout.main_thread);
	uint64_t ec = word(checker, thread + checker->ruby->layout.ec);
	uint64_t end = word(checker, ec + layout->ec.vm_stack) +
		       word(checker, ec + layout->ec.vm_stack_size) * sizeof(uint64_t);
	uint64_t used = end - word(checker, ec + layout->ec.cfp);
	uint64_t script = end - 2ULL * layout->frame.size, flags = frame_flags(checker, script);

	if (used % layout->frame.size || (frame_flags(checker, end - layout->frame.size) &
					  layout->magic.mask) != layout->magic.dummy)
		return false;
	if (used == layout->frame.size || (flags & layout->magic.cframe) ||
	    (flags & layout->magic.mask) == layout->magic.dummy)
		return true;
	return code_is_sound(checker, script);
}

enum ruby_verdict ruby_check(const struct instance *instance, struct error *err)
{
	const struct ruby_build *ruby = ruby_build_of(&instance->vm);
	struct checker checker = { instance, ruby, &ruby->config.layout };
	const char *unsound;
	uint64_t vm;

	if (!instance->proc || !instance->vm.module->mapped ||
	    !variable(&checker, ruby->boot_finished))
		return RUBY_NOT_RUNNING;
	vm = variable(&checker, ruby->config.vm_pointer);
	unsound = !frames_are_sound(&checker, vm) ? "frames"
		  : !names_are_sound(&checker)	  ? "names"
		  : !classes_are_sound(&checker)  ? "classes"
						  : NULL;
	if (!unsound)
		return RUBY_SOUND;
	if (!variable(&checker, ruby->config.vm_pointer)) /* it has ended meanwhile */
		return RUBY_NOT_RUNNING;
	error_set(err, "%s: its %s make no sense by the layout of Ruby %s",
		  vm_title(&instance->vm).text, unsound, ruby->release);
	error_hint(err, "a newer vmscope may know this build; `ops --exact` needs no layout");
	return RUBY_UNSOUND;
}
