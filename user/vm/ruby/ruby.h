/* The parts of the adapter for CRuby: what a build looks like, its names, its calls, and its JITs'
 * exits. */
#pragma once

#include "arch/insn.h"
#include "bpf/vm/ruby/abi.h"
#include "vm/adapter.h"
#include "vm/layout.h"

#define RUBY_OP_NAME_BYTES 64

/* A build's facts. Addresses are link-time, and 0 for what it lacks. */
struct ruby_build {
	struct ruby_config config; /* what every plan starts from */
	char release[16];	   /* of the table */
	struct {
		uint16_t main_thread, ec, klass, nil;
		bool jit_resumes;
		struct {
			uint16_t ractor, name, locking_mutex, blocking_region_buffer, in_queue;
			uint16_t status_bit, status_bits, stopped, stopped_forever;
		} thread;
		uint16_t gvl_owner, gvl_queue;	/* in a ractor */
		uint16_t thread_ptr, fiber_ptr; /* in an execution context */
	} layout;				/* what only the loader needs */

	size_t op_count;
	char op_names[RUBY_MAX_OPCODES][RUBY_OP_NAME_BYTES];
	uint64_t handlers[RUBY_MAX_OPCODES]; /* by opcode */
	uint64_t dispatch_table;

	bool has_current_ec;
	uint64_t current_ec;	/* among the thread-local variables */
	uint64_t other_jit;	/* the switch of MJIT or RJIT */
	uint64_t object_class;	/* rb_cObject */
	uint64_t boot_finished; /* a variable that is 0 until the VM can run code */
};

static inline const struct ruby_build *ruby_build_of(const struct vm *vm)
{
	return vm->build->facts;
}

/* Returns NULL, or the name of a row that the table lacks. */
const char *ruby_layout_fill(const struct layout_table *table, struct ruby_layout *layout);
int ruby_pick_layout(struct build *build, const struct vm *vm, struct error *err);

/* Finds the VM's variables through the exported functions that use them. */
void ruby_find_variables(struct ruby_build *ruby, struct binary *bin);

/* Reads the instructions' names and lengths, and finds their handlers. */
int ruby_find_handlers(struct ruby_build *ruby, const struct vm *vm, struct error *err);

/* The address of an instruction's handler, or 0. */
uint64_t ruby_handler_of(const struct ruby_build *ruby, const char *op);

/* Adds to the config how far each handler's own code goes. */
void ruby_measure_handlers(const struct ruby_build *ruby, struct binary *bin,
			   struct ruby_config *config);

int ruby_lacks(const struct vm *vm, const char *what, struct error *err);

/* Makes the plan one for an object of bpf/vm/ruby/, with its config and the opcodes' names. */
int ruby_prepare(struct plan *plan, const char *object, const struct vm *vm, struct error *err);

enum ruby_verdict {
	RUBY_NOT_RUNNING,
	RUBY_SOUND,
	RUBY_UNSOUND,
};

/* Reads known objects of the process by the build's layout. Fills in `err` if they are unsound. */
enum ruby_verdict ruby_check(const struct instance *instance, struct error *err);

const struct frame *ruby_describe(struct instance *instance, const struct raw_code *code,
				  struct symbols *symbols);
uint32_t ruby_line(struct instance *instance, const struct raw_code *code, uint32_t offset);

/* A String's bytes, to be freed; NULL if it is none, or long. */
char *ruby_read_string(const struct instance *instance, uint64_t string);

/* The adapter's `threads` and `tasks`. */
void ruby_threads(struct instance *instance, struct guest_thread *threads, size_t count);
bool ruby_fibers(struct instance *instance, const struct guest_thread *threads, size_t count,
		 task_list *tasks);

/* Whether YJIT or ZJIT is on in a running VM; and whether any JIT is. */
bool ruby_jit_is_on(const struct instance *instance);
bool ruby_any_jit_is_on(const struct instance *instance);

int ruby_plan_stacks(struct plan *plan, const struct vm *vm, const struct request *request,
		     struct error *err);
int ruby_plan_calls(struct plan *plan, const struct vm *vm, const struct request *request,
		    struct error *err);
int ruby_plan_exits(struct plan *plan, const struct vm *vm, const struct request *request,
		    struct error *err);

/* With the JIT off, refuses a running VM, and silences one that is yet to start. */
int ruby_expect_jit(struct instance *instance, struct error *err);

/* Adds the probes that see compiled code return Qundef. With `storm`, they are placed to make an
 * exit cheap; otherwise, to make a normal return free. False if the code is not as expected. */
bool ruby_find_exit_sites(struct plan *plan, const struct vm *vm, bool storm);

/* vm_exec_core(), the dispatch loop. */
struct extent ruby_find_loop(const struct vm *vm);

/* Appends the functions that call it. */
void ruby_add_callers(address_list *functions, struct binary *bin, uint64_t loop);

/* Appends the start of the function around an address, unless it is there already. */
void ruby_add_function(address_list *functions, struct binary *bin, uint64_t address);
