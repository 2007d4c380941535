# `make cross-arm64` builds for arm64 on x86-64, into build/arm64/. `make test-arm64` boots Debian's
# arm64 kernel in qemu, and runs tests on Debian's arm64 VMs there: see docs/arm64.md.
ARM64 := build/arm64
ARM64_KERNELS ?= 6.12
ARM64_SHARE := $(abspath $(ARM64)/share)
ARM64_KERNEL_6.1 := linux-image-arm64 bookworm
ARM64_KERNEL_6.12 := linux-image-arm64 trixie
ARM64_KERNEL_6.12-16k := linux-image-arm64-16k trixie

# arm64's walkers and decoder, compiled for this CPU, so that `make test` covers them.
ARM64_HERE := build/arm64-here
.PHONY: arm64-here
units: arm64-here
arm64-here:
	$(MAKE) --no-print-directory ARCH=arm64 B=$(ARM64_HERE) replay $(ARM64_HERE)/unit/arch/test_arm64

ifeq ($(B),$(ARM64_HERE))
CC += -D__TARGET_ARCH_arm64
else ifneq ($(ARCH),$(HOST_ARCH))
SYSROOT := $(abspath $(ARM64)/sysroot)
CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)
CXX := aarch64-linux-gnu-g++ --sysroot=$(SYSROOT)
OBJCOPY := aarch64-linux-gnu-objcopy
STRIP := aarch64-linux-gnu-strip
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config
LDFLAGS += -L$(SYSROOT)/usr/lib/aarch64-linux-gnu -Wl,-rpath-link,$(SYSROOT)/usr/lib/aarch64-linux-gnu
RUST_TARGET := --target aarch64-unknown-linux-gnu --sysroot $(abspath $(ARM64)/rust/usr) \
	-C linker=aarch64-linux-gnu-gcc
endif

.PHONY: arm64-sysroot cross-arm64 arm64-guest test-arm64 check-arm64 arm64-snapshots
arm64-sysroot:
	scripts/install-packages build cross
	DEBIAN_ARCH=arm64 scripts/debian-root $(ARM64)/sysroot bookworm base-passwd \
		$$(grep -e '-dev$$' packages/build.txt)

cross-arm64: arm64-sysroot
	$(MAKE) $(JOBS) all
	$(MAKE) $(JOBS) ARCH=arm64 all static deb

arm64-guest: $(ARM64_KERNELS:%=$(ARM64)/kernel/%/vmlinuz)
	DEBIAN_ARCH=arm64 scripts/debian-root $(ARM64)/root trixie $$(cat packages/guest-arm64.txt)
	DEBIAN_ARCH=arm64 scripts/debian-root $(ARM64)/rust bookworm base-passwd libstd-rust-dev
	$(MAKE) $(JOBS) ARCH=arm64 $(addprefix $(ARM64)/vms/,toy lua luajit lazy)
	test -d $(ARM64)/matrix/ruby-yjit || tests/vms/ruby/build-arm64 $(ARM64)/matrix/ruby-yjit $(ARM64)/rust

test-arm64:
	scripts/install-packages build demo test cross arm64
	$(MAKE) cross-arm64
	$(MAKE) arm64-guest
	$(MAKE) --no-print-directory check-arm64

# $(call in_arm64_guest,KERNEL,FOLDER THAT IT MAY WRITE TO,ARGUMENTS)
in_arm64_guest = GUEST_ROOT=$(ARM64)/root GUEST_SHARE=$(2) tests/kernel/boot $(ARM64)/kernel/$(1) \
	env VMSCOPE_SHARE=$(ARM64_SHARE) VMSCOPE_MATRIX=$(ARM64_SHARE)/results.json tests/arm64/run $(ARM64) $(3)
EXCHANGE = scripts/as-root env PYTHONPATH=tests $(PYTHON) tests/arm64/exchange.py $(ARM64_SHARE)

# The README's table is written only after a whole run.
check-arm64:
	rm -rf $(ARM64_SHARE) && mkdir -p $(ARM64_SHARE)
	$(EXCHANGE) save
	$(foreach kernel,$(ARM64_KERNELS),$(call in_arm64_guest,$(kernel),$(ARM64_SHARE),$(PYTEST_FLAGS)) &&) true
	$(if $(PYTEST_FLAGS),,$(EXCHANGE) open && scripts/make-table.py arm64 $(ARM64_SHARE)/results.json README.md)

# make arm64-snapshots [VM='ruby php']
arm64-snapshots: cross-arm64 arm64-guest
	$(MAKE) $(JOBS) ARCH=arm64 SANITIZE=-O1 replay $(ARM64)/replay/save
	$(call in_arm64_guest,6.12,tests/replay,snapshots $(or $(VM),$(REPLAY_VMS)))

$(ARM64)/kernel/%/vmlinuz: tests/kernel/fetch
	DEBIAN_ARCH=arm64 tests/kernel/fetch $(@D) $(ARM64_KERNEL_$*)
