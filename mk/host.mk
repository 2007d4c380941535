# Each VM's walker is also compiled for the host, into the tracer. All of them define the same
# names, so each object keeps its own to itself.
HOST_WALKERS := $(patsubst bpf/vm/%/walk.h,$(B)/host/%.o,$(wildcard bpf/vm/*/walk.h))
# BPF allows the type punning that walkers are made of. Its compiler has given the warnings.
HOST_FLAGS := -std=gnu11 -w -fno-strict-aliasing -iquote bpf/host -I bpf/host -iquote user -iquote .
OBJCOPY ?= objcopy
EXTRA_OBJECTS += $(HOST_WALKERS)

$(HOST_WALKERS): $(B)/host/%.o: bpf/host/walker.c bpf/vm/%/walk.h
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -fno-lto -fvisibility=hidden -DOBJECT='"$*"' \
		-include bpf/vm/$*/walk.h -MMD -MP -c -o $@ $<
	$(OBJCOPY) --localize-hidden $@

# The names of the system calls, from the kernel's headers.
GENERATED += $(B)/gen/syscall_names.h
$(B)/gen/syscall_names.h:
	@mkdir -p $(@D)
	$(CC) -E -dM -include asm/unistd.h -x c /dev/null | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@
