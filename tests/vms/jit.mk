# A toy JIT, unoptimised so that every function keeps its frame.
VMS += $(B)/vms/jit-toy

$(B)/vms/jit-toy: tests/workloads/jit_toy.c
	@mkdir -p $(@D)
	$(CC) -O0 -fno-omit-frame-pointer $(WARNINGS) -o $@ $<

bench-vms: $(B)/bench/jit_lookups

$(B)/bench/jit_lookups: tests/bench/jit_lookups.c $(B)/user/jit/spans.o $(B)/user/base/mem.o
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(CFLAGS) -o $@ $^
