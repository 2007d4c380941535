/* Learns from a Ruby binary what the BPF programs need. Debian's is stripped, so what is not
 * exported is found through the exported functions that use it. */
#include <elf.h>
#include <errno.h>
#include <string.h>

#include "elf/x86.h"
#include "vm/dispatch/dispatch.h"
#include "vm/ruby/ruby.h"

#define MAX_SCAN 64 /* instructions */
#define MAX_RELOCATION_BYTES (64 << 20)
#define SYMBOLS_ID_NAMES 16 /* in ruby_global_symbols */
#define YJIT_SWITCH "rb_yjit_enabled_p"
#define ZJIT_SWITCH "rb_zjit_entry"

static const struct {
	const char *series;
	struct ruby_layout layout;
} versions[] = {
	{ "3.1.",
	  { .frame_size = 64,
	    .first_line = 0x58,
	    .line_table = 0x78,
	    .singleton_flag = 0x1000,
	    .last_operator_id = 0xa9,
	    .attached_id = 3089,
	    .length_in_flags = true,
	    .tagged_first_line = true,
	    .late_pc = true } },
	{ "3.4.",
	  { .frame_size = 56,
	    .first_line = 0x58,
	    .line_table = 0x70,
	    .class_path = 0x98,
	    .class_attached = 0x80,
	    .singleton_flag = 0x2000,
	    .last_operator_id = 0xaa } },
	{ "4.0.",
	  { .frame_size = 56,
	    .first_line = 0x58,
	    .line_table = 0x70,
	    .class_path = 0x98,
	    .class_attached = 0x88,
	    .singleton_flag = 0x2000,
	    .last_operator_id = 0xab } },
};

/* With late_pc, these still move the pc first, and may spend long outside their handler. */
static const char *const calling_ops[] = {
	"send",
	"opt_send_without_block",
	"invokesuper",
	"invokeblock",
	"invokebuiltin",
	"opt_invokebuiltin_delegate",
	"opt_invokebuiltin_delegate_leave",
	"getconstant",
	"setconstant",
	"concatstrings",
	"toregexp",
	"concatarray",
	"splatarray",
	"expandarray",
	"newhash",
	"newrange",
	"defined",
	"checkmatch",
	"defineclass",
	"definemethod",
	"definesmethod",
	"objtostring",
	"opt_newarray_max",
	"opt_newarray_min",
	"throw",
	"once",
	"opt_aref",
	"opt_aset",
	"opt_aref_with",
	"opt_aset_with",
	"opt_ltlt",
	"opt_div",
	"opt_mod",
	"opt_regexpmatch2",
};

static int lacks(const struct plan *plan, const char *what, struct error *err)
{
	return fail_hint(err, -ENOTSUP, "use a build of Ruby that still has its symbol table",
			 "%s: cannot find %s in %s", vm_title(&plan->vm).text, what,
			 module_name(plan->vm.module));
}

static uint64_t exported(struct binary *bin, const char *name)
{
	struct symbol symbol;

	return binary_export(bin, name, &symbol) ? symbol.address : 0;
}

/* The first global variable that a function loads into `reg`, following its tail call. */
static uint64_t first_global(struct binary *bin, const char *function, x86_reg reg)
{
	struct x86_decoder *decoder = x86_open(bin);
	uint64_t address = exported(bin, function), found = 0;

	for (int i = 0; address && !found && i < MAX_SCAN; i++) {
		const cs_insn *insn = x86_decode(decoder, address);
		const cs_x86_op *operands;

		if (!insn)
			break;
		operands = insn->detail->x86.operands;
		address = insn->id == X86_INS_JMP ? x86_branch_target(insn) : address + insn->size;
		if (insn->id == X86_INS_MOV && operands[0].type == X86_OP_REG &&
		    operands[0].reg == reg && operands[1].type == X86_OP_MEM &&
		    operands[1].mem.base == X86_REG_RIP)
			found = address + operands[1].mem.disp;
	}
	x86_close(decoder);
	return found;
}

/* The last two fields that an accessor reads through %rax before it returns, the last one first.
 * False unless the last is read by the given instruction. */
static bool last_fields(struct binary *bin, const char *function, x86_insn load, uint32_t fields[2])
{
	struct x86_decoder *decoder = x86_open(bin);
	uint64_t address = exported(bin, function);
	x86_insn last = X86_INS_INVALID;
	const cs_insn *insn = NULL;

	for (int i = 0; address && i < MAX_SCAN; i++) {
		const cs_x86_op *source;

		insn = x86_decode(decoder, address);
		if (!insn || insn->id == X86_INS_RET || insn->id == X86_INS_JMP)
			break;
		address += insn->size;
		source = &insn->detail->x86.operands[1];
		if (insn->detail->x86.op_count == 2 && source->type == X86_OP_MEM &&
		    source->mem.base == X86_REG_RAX) {
			fields[1] = fields[0];
			fields[0] = source->mem.disp;
			last = insn->id;
		}
	}
	if (!insn || insn->id != X86_INS_RET)
		last = X86_INS_INVALID;
	x86_close(decoder);
	return last == load;
}

/* Without this, as with a modular collector, every frame is named afresh: slower, and as right. */
static void find_heap(struct binary *bin, struct ruby_heap *heap)
{
	uint32_t count[2] = { 0 }, flags[2] = { 0 };
	struct symbol vm;

	if (binary_symbol(bin, "ruby_current_vm_ptr", &vm) &&
	    last_fields(bin, "rb_gc_count", X86_INS_MOV, count) &&
	    last_fields(bin, "rb_during_gc", X86_INS_MOVZX, flags) && flags[1])
		*heap = (struct ruby_heap){ vm.address, flags[1], count[0], flags[0] };
}

static int find_names(struct plan *plan, struct ruby_config *config, struct error *err)
{
	struct binary *bin = plan->vm.module->binary;
	struct symbol symbols;

	if (binary_symbol(bin, "ruby_global_symbols", &symbols))
		config->id_names = symbols.address + SYMBOLS_ID_NAMES;
	else
		config->id_names = first_global(bin, "rb_id2str", X86_REG_RDI);
	if (!config->id_names)
		return lacks(plan, "the names of methods", err);
	if (config->layout.class_path)
		return 0;
	config->class_path_id = first_global(bin, "rb_mod_name", X86_REG_RSI);
	return config->class_path_id ? 0 : lacks(plan, "the names of classes", err);
}

int ruby_name_ops(struct plan *plan, struct error *err)
{
	struct binary *bin = plan->vm.module->binary;
	uint64_t names = exported(bin, "rb_vm_insn_name_base");
	uint16_t offsets[RUBY_MAX_OPCODES];
	struct symbol table;
	char name[64];

	if (!names || !binary_export(bin, "rb_vm_insn_name_offset", &table) || !table.size ||
	    table.size > sizeof(offsets) || binary_read(bin, table.address, offsets, table.size))
		return lacks(plan, "the names of the instructions", err);
	for (size_t i = 0; i < table.size / sizeof(offsets[0]); i++) {
		if (binary_read_string(bin, names + offsets[i], name, sizeof(name)))
			return lacks(plan, "the names of the instructions", err);
		vec_push(&plan->ops, (struct op_name){ .name = xstrdup(name) });
	}
	return 0;
}

static bool calls_out(const char *name)
{
	return name_index(calling_ops, ARRAY_SIZE(calling_ops), name) >= 0;
}

static int by_address(const void *left, const void *right)
{
	const struct ruby_handler *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return b->opcode - a->opcode; /* of two that share their code, BPF finds the last */
}

void ruby_sort_handlers(struct ruby_config *config)
{
	qsort(config->handlers, RUBY_MAX_HANDLERS, sizeof(config->handlers[0]), by_address);
}

static int find_handlers(struct plan *plan, struct ruby_config *config, struct error *err)
{
	struct binary *bin = plan->vm.module->binary;
	uint8_t words[RUBY_MAX_OPCODES];
	struct dispatch_table table = { .count = plan->ops.count };
	uint64_t addresses[RUBY_MAX_OPCODES];
	int code = dispatch_read(&plan->vm, &table, addresses, err);

	if (code)
		return code;
	if (binary_read(bin, exported(bin, "rb_vm_insn_len_info"), words, plan->ops.count))
		return lacks(plan, "the lengths of the instructions", err);
	for (size_t op = 0; op < RUBY_MAX_HANDLERS; op++) {
		struct ruby_handler *handler = &config->handlers[op];

		handler->address = UINT32_MAX;
		if (op >= plan->ops.count)
			continue;
		*handler =
			(struct ruby_handler){ .address = addresses[op],
					       .opcode = op,
					       .words = words[op],
					       .calls_out = calls_out(plan->ops.items[op].name) };
	}
	ruby_sort_handlers(config);
	return 0;
}

static const struct ruby_layout *layout_of(const char *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (!strncmp(version, versions[i].series, strlen(versions[i].series)))
			return &versions[i].layout;
	return NULL;
}

int ruby_check_version(const struct plan *plan, struct error *err)
{
	if (layout_of(plan->vm.version))
		return 0;
	return fail_hint(err, -ENOTSUP, "vmscope reads Ruby 3.1, 3.4 and 4.0",
			 "%s is ruby %s, whose layout vmscope does not know",
			 plan->vm.target->label, plan->vm.version);
}

int ruby_prepare(struct plan *plan, struct error *err)
{
	struct ruby_config *config = plan_use(plan, "ruby", sizeof(*config));
	struct binary *bin = plan->vm.module->binary;
	int code = ruby_check_version(plan, err);

	if (code)
		return code;
	config->layout = *layout_of(plan->vm.version);
	config->yjit_enabled = exported(bin, YJIT_SWITCH);
	config->zjit_entry = exported(bin, ZJIT_SWITCH);
	find_heap(bin, &config->heap);
	plan->describe = ruby_describe;
	plan->line = ruby_line;
	return ruby_name_ops(plan, err) ?: find_names(plan, config, err) ?: find_handlers(plan, config, err);
}

/* The word where the dynamic linker puts a library's own TLS module number, or 0. */
static uint64_t tls_module_word(struct binary *bin)
{
	struct extent section;
	Elf64_Rela *entries;
	uint64_t found = 0;

	if (!binary_section(bin, ".rela.dyn", &section) || section.size > MAX_RELOCATION_BYTES)
		return 0;
	entries = xcalloc(section.size + 1, 1);
	if (!binary_read(bin, section.address, entries, section.size))
		for (size_t i = 0; !found && i < section.size / sizeof(*entries); i++)
			if (entries[i].r_info == ELF64_R_INFO(STN_UNDEF, R_X86_64_DTPMOD64))
				found = entries[i].r_offset;
	free(entries);
	return found;
}

int ruby_find_context(struct plan *plan, struct error *err)
{
	struct binary *bin = plan->vm.module->binary;
	struct ruby_config *config = plan->config;
	struct symbol context;
	struct extent loader;

	if (!binary_symbol(bin, "ruby_current_ec", &context) || context.type != STT_TLS)
		return lacks(plan, "ruby_current_ec", err);
	config->tls_offset = context.address;
	if (binary_segment(bin, PT_INTERP, &loader))
		return 0;
	config->tls_module = tls_module_word(bin);
	return config->tls_module ? 0 : lacks(plan, "its thread-local variables", err);
}

bool ruby_jit_is_on(const struct vm *vm, const struct process *proc)
{
	uint64_t yjit = exported(vm->module->binary, YJIT_SWITCH);
	uint64_t zjit = exported(vm->module->binary, ZJIT_SWITCH);
	uint64_t entry = 0;
	uint8_t enabled = 0;

	if (yjit)
		process_read(proc, vm->module->bias + yjit, &enabled, sizeof(enabled));
	if (zjit)
		process_read(proc, vm->module->bias + zjit, &entry, sizeof(entry));
	return enabled || entry;
}
