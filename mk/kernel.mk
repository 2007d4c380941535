# `make test-kernel` and `make test-storm` boot Debian's kernels in qemu and run tests there: see
# docs/kernels.md.
KERNELS ?= 6.1 6.12-rt newest-rt
KERNEL_TESTS ?= tests/kernel tests/e2e/test_preemption.py tests/e2e/test_endings.py
STORM_SECONDS ?= 1200
KERNEL_PACKAGE_6.1 := linux-image-amd64
KERNEL_PACKAGE_6.12-rt := linux-image-6.12-rt-amd64
KERNEL_PACKAGE_newest-rt := linux-image-rt-amd64 trixie-backports

.PHONY: test-kernel check-kernel test-storm check-storm
test-kernel test-storm: test-%:
	scripts/install-packages build demo test kernel
	$(MAKE) $(JOBS) all vms conda
	$(MAKE) --no-print-directory check-$*

# $(call on_each_kernel,COMMAND)
on_each_kernel = failed=; for kernel in $(KERNELS); do \
		echo "Linux $$kernel"; \
		tests/kernel/boot $(B)/kernel/$$kernel env VMSCOPE_TEST_PATIENCE=600 $(1) || \
			failed="$$failed $$kernel"; \
	done; test -z "$$failed" || { echo "Failed on Linux$$failed"; false; }

check-kernel: $(KERNELS:%=$(B)/kernel/%/vmlinuz) $(B)/kernel/usdt-toy $(B)/kernel/classes/Deopts.class
	@$(call on_each_kernel,PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTHON) -m pytest $(KERNEL_TESTS) $(PYTEST_FLAGS))

# A guest that locks up with interrupts off cannot say so, and runs into the time limit.
check-storm: $(KERNELS:%=$(B)/kernel/%/vmlinuz)
	@export GUEST_SECONDS=$$(($(STORM_SECONDS) + 900)); \
		$(call on_each_kernel,PYTHONPATH=tests $(PYTHON) tests/kernel/storm.py $(STORM_SECONDS) $(STORM_SEED))

$(B)/kernel/%/vmlinuz: tests/kernel/fetch
	tests/kernel/fetch $(@D) $(KERNEL_PACKAGE_$*)

# Compilers are too slow under emulation, so these targets are built outside.
$(B)/kernel/usdt-toy: tests/workloads/usdt/host.c tests/workloads/usdt/toy.c
	@mkdir -p $(@D)
	$(CC) -O2 -o $@ $^

$(B)/kernel/classes/Deopts.class: tests/workloads/Deopts.java
	javac -d $(@D) $<
