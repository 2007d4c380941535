/* The SDK's callbacks for wabt's interpreter. The context is a Thread. */
#include <algorithm>
#include <cinttypes>

#include "wabt/cast.h"
#include "wabt/interp/interp.h"

#include "vmscope.h"

namespace wabt::interp
{

struct Hooks {
	static std::string import_name(Thread &thread, Ref func)
	{
		for (const Frame &frame : thread.frames_)
			for (size_t i = 0; frame.inst && i < frame.inst->imports().size(); i++)
				if (frame.inst->imports()[i] == func) {
					const ImportType &type = frame.mod->desc().imports[i].type;

					return type.module + "." + type.name;
				}
		return "[host]";
	}

	/* From the name section, else from an export, else by number. */
	static std::string defined_name(Store &store, const DefinedFunc &func)
	{
		Instance::Ptr instance(store, func.instance());
		Module::Ptr module(store, instance->module());
		const RefVec &all = instance->funcs();
		size_t number = std::find(all.begin(), all.end(), func.self()) - all.begin();

		if (!func.desc().name.empty())
			return func.desc().name;
		for (const ExportDesc &item : module->desc().exports)
			if (item.type.type->kind == ExternKind::Func && item.index == number)
				return item.type.name;
		return "func[" + std::to_string(number) + "]";
	}

	static void describe(void *context, const void *code, vmscope_name *name)
	{
		static thread_local std::string text;
		Thread &thread = *static_cast<Thread *>(context);
		Func::Ptr func(thread.store_, Ref(reinterpret_cast<size_t>(code)));
		const DefinedFunc *defined = dyn_cast<DefinedFunc>(func.get());

		text = defined ? defined_name(thread.store_, *defined)
			       : import_name(thread, func.ref());
		name->builtin = !defined;
		name->name = text.c_str();
		name->name_size = text.size();
	}

	static unsigned stack(void *context, vmscope_frame *frames, unsigned max)
	{
		const std::vector<Frame> &open = static_cast<Thread *>(context)->frames_;
		unsigned depth = 0;

		for (uint32_t level = open.size(); level && depth < max; level--)
			frames[depth++] = { reinterpret_cast<void *>(open[level - 1].func.index), 0,
					    level };
		return depth;
	}

	/* The frame's part of the value stack: parameters, locals, then operands. */
	static int value(void *context, unsigned index, char *text, size_t size)
	{
		Thread &thread = *static_cast<Thread *>(context);
		const Frame &frame = thread.frames_.back();
		size_t params = Func::Ptr(thread.store_, frame.func)->type().params.size();
		size_t slot = frame.arguments_end - params + index;

		if (slot >= thread.values_.size())
			return -1;
		const Value &value = thread.values_[slot];

		switch (value.type) {
		case ValueType::I32:
			return snprintf(text, size, "%" PRIu32, value.Get<u32>());
		case ValueType::I64:
			return snprintf(text, size, "%" PRIu64, value.Get<u64>());
		case ValueType::F32:
			return snprintf(text, size, "%g", value.Get<f32>());
		case ValueType::F64:
			return snprintf(text, size, "%g", value.Get<f64>());
		case ValueType::Any: /* a local that was never set */
			return snprintf(text, size, "0");
		default:
			return snprintf(text, size, "%s", value.type.GetName().c_str());
		}
	}
};

} // namespace wabt::interp

static const char *const op_names[] = {
#define WABT_OPCODE(result, first, second, third, memory, prefix, code, id, text, ...) text,
#include "wabt/opcode.def"
};

using wabt::interp::Hooks;

VMSCOPE_DEFINE(.name = "wasm-interp", .version = WABT_VERSION_STRING, VMSCOPE_OPS(op_names),
	       .describe = Hooks::describe, .stack = Hooks::stack, .value = Hooks::value);
