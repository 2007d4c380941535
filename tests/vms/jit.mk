# A toy JIT, unoptimised so that every function keeps its frame.
VMS += $(B)/vms/jit-toy

$(B)/vms/jit-toy: tests/workloads/jit_toy.c
	@mkdir -p $(@D)
	$(CC) -O0 -fno-omit-frame-pointer $(WARNINGS) -o $@ $<
