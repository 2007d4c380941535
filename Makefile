# `make demo` and `make test` install what they need. See README.md for the other targets.
VERSION := 0.1.0
# ARCH=arm64 on another CPU is a cross-build: see mk/arm64.mk.
HOST_ARCH := $(if $(filter aarch64,$(shell uname -m)),arm64,x86)
ARCH := $(HOST_ARCH)
B := $(if $(filter $(HOST_ARCH),$(ARCH)),build,build/$(ARCH))
MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:

CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
PYTHON ?= /usr/bin/python3
PKG_CONFIG ?= pkg-config
JOBS := -j$(shell nproc)

LIBRARIES := libbpf libelf libdw liblzma json-c zlib libprotobuf-c ncursesw libevent_extra libevent_core \
	$(if $(filter x86,$(ARCH)),capstone)
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE -DVMSCOPE_VERSION='"$(VERSION)"' -iquote user -iquote . \
	-iquote $(B)/gen $(WARNINGS)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(ARCH) -iquote . \
	-isystem /usr/include/$(shell uname -m)-linux-gnu $(WARNINGS) -Wno-unused-parameter -Wno-missing-field-initializers
LDLIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lstdc++ -lm -pthread

OTHER_ARCH := $(filter-out $(ARCH),x86 arm64)
SOURCES := $(sort $(shell find user -name '*.c' -not -path '*/arch/$(OTHER_ARCH)[./]*'))
BPF_SOURCES := $(sort $(wildcard bpf/*/*.bpf.c bpf/vm/*/*.bpf.c))
BPF_IMAGES := $(BPF_SOURCES:bpf/%.bpf.c=%)
OBJECTS = $(SOURCES:%.c=$(B)/%.o) $(B)/gen/images.o $(EXTRA_OBJECTS)

.PHONY: all setup demo test check vms conda bench clean
all: $(B)/vmscope

# Each file adds rules of its own, and may add to EXTRA_OBJECTS, GENERATED (headers) and VMS.
include $(wildcard mk/*.mk tests/vms/*.mk)

$(B)/vmscope: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(B)/user/%.o: user/%.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Linking with bpftool drops the DWARF and keeps the BTF.
$(B)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(BPF_CPPFLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(B)/bpf/%.bpf.o.gz: $(B)/bpf/%.bpf.o
	gzip -9nc $< > $@

$(B)/gen/images.c: scripts/list-images $(BPF_IMAGES:%=$(B)/bpf/%.bpf.o.gz)
	@mkdir -p $(@D)
	scripts/list-images $(B)/bpf $(BPF_IMAGES) > $@

$(B)/gen/images.o: $(B)/gen/images.c
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

setup:
	scripts/install-packages build

vms: $(VMS)

conda:
	scripts/install-conda $(B)/conda packages/conda.txt

demo:
	scripts/install-packages build demo
	$(MAKE) $(JOBS) all $(B)/vms/lua $(B)/vms/luajit
	scripts/as-root scripts/demo

# The tests hold vmscope against Debian 12's own VMs, so any other system gets a Debian 12 to run them.
test:
ifeq ($(shell sed -n 's/^VERSION_CODENAME=//p' /etc/os-release),bookworm)
	scripts/install-packages build demo test
	$(MAKE) $(JOBS) all vms conda debian-13 units
	$(MAKE) --no-print-directory check
else
	scripts/install-packages elsewhere
	scripts/as-root scripts/in-debian-12 $(B)/debian-12 make test PYTEST_FLAGS="$(PYTEST_FLAGS)"
endif

check:
	@scripts/as-root $(PYTHON) -m pytest tests $(PYTEST_FLAGS)

bench:
	scripts/install-packages build demo test bench
	$(MAKE) $(JOBS) all vms bench-vms conda
	scripts/as-root $(PYTHON) tests/bench/run.py $(BENCH)

clean:
	rm -rf $(B)

-include $(wildcard $(OBJECTS:.o=.d) $(BPF_IMAGES:%=$(B)/bpf/%.bpf.d))
