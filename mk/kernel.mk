# `make test-kernel` boots Debian's kernels in qemu and runs tests there: see docs/kernels.md.
KERNELS ?= 6.1 6.12-rt newest-rt
KERNEL_TESTS ?= tests/kernel tests/e2e/test_preemption.py
KERNEL_PACKAGE_6.1 := linux-image-amd64
KERNEL_PACKAGE_6.12-rt := linux-image-6.12-rt-amd64
KERNEL_PACKAGE_newest-rt := linux-image-rt-amd64 trixie-backports

.PHONY: test-kernel check-kernel
test-kernel:
	scripts/install-packages build demo test kernel
	$(MAKE) $(JOBS) all vms conda
	$(MAKE) --no-print-directory check-kernel

check-kernel: $(KERNELS:%=$(B)/kernel/%/vmlinuz) $(B)/kernel/usdt-toy $(B)/kernel/classes/Deopts.class
	@failed=; for kernel in $(KERNELS); do \
		echo "Linux $$kernel"; \
		tests/kernel/boot $(B)/kernel/$$kernel env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
			VMSCOPE_TEST_PATIENCE=600 $(PYTHON) -m pytest $(KERNEL_TESTS) $(PYTEST_FLAGS) || \
			failed="$$failed $$kernel"; \
	done; test -z "$$failed" || { echo "Failed on Linux$$failed"; false; }

$(B)/kernel/%/vmlinuz: tests/kernel/fetch
	tests/kernel/fetch $(@D) $(KERNEL_PACKAGE_$*)

# Compilers are too slow under emulation, so these targets are built outside.
$(B)/kernel/usdt-toy: tests/workloads/usdt/host.c tests/workloads/usdt/toy.c
	@mkdir -p $(@D)
	$(CC) -O2 -o $@ $^

$(B)/kernel/classes/Deopts.class: tests/workloads/Deopts.java
	javac -d $(@D) $<
