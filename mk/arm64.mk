# `make cross-arm64` builds for arm64 on x86-64, into build/arm64/. `make test-arm64` boots Debian's
# arm64 kernel in qemu, and runs tests/arm64 on Debian's arm64 VMs there: see docs/arm64.md.
ARM64 := build/arm64
ARM64_KERNELS ?= 6.12
ARM64_TESTS ?= tests/arm64
ARM64_KERNEL_6.1 := linux-image-arm64 bookworm
ARM64_KERNEL_6.12 := linux-image-arm64 trixie
ARM64_KERNEL_6.12-16k := linux-image-arm64-16k trixie

ifneq ($(ARCH),$(HOST_ARCH))
SYSROOT := $(abspath $(ARM64)/sysroot)
CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)
CXX := aarch64-linux-gnu-g++ --sysroot=$(SYSROOT)
OBJCOPY := aarch64-linux-gnu-objcopy
STRIP := aarch64-linux-gnu-strip
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config
LDFLAGS += -L$(SYSROOT)/usr/lib/aarch64-linux-gnu -Wl,-rpath-link,$(SYSROOT)/usr/lib/aarch64-linux-gnu
endif

.PHONY: arm64-sysroot cross-arm64 arm64-guest test-arm64 check-arm64
arm64-sysroot:
	scripts/install-packages build cross
	DEBIAN_ARCH=arm64 scripts/debian-root $(ARM64)/sysroot bookworm base-passwd \
		$$(grep -e '-dev$$' packages/build.txt)

cross-arm64: arm64-sysroot
	$(MAKE) $(JOBS) ARCH=arm64 all static

arm64-guest: $(ARM64_KERNELS:%=$(ARM64)/kernel/%/vmlinuz)
	DEBIAN_ARCH=arm64 scripts/debian-root $(ARM64)/root trixie $$(cat packages/guest-arm64.txt)

$(ARM64)/kernel/%/vmlinuz: tests/kernel/fetch
	DEBIAN_ARCH=arm64 tests/kernel/fetch $(@D) $(ARM64_KERNEL_$*)
