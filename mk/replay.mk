# Replay tests (docs/replay.md): each VM that has a tests/replay/VM/save.py gets its BPF programs
# compiled for the host, as a library. The fuzzer has a second set, with its instrumentation.
REPLAY_VMS := $(patsubst tests/replay/%/save.py,%,$(wildcard tests/replay/*/save.py))
REPLAY_PARTS := $(addprefix tests/replay/,damage memory object run scene)
HOST_BPF_FLAGS = -iquote tests/replay/host $(HOST_FLAGS) -fPIC $(SANITIZE) -fno-sanitize=alignment \
	-MMD -MP
USER_FLAGS += -DREPLAY_OBJECTS='"$(B)/replay"'
REPLAY_LDFLAGS := -rdynamic -Wl,--wrap=process_read

.PHONY: replay snapshots
replay: $(B)/replay/replay $(REPLAY_VMS:%=$(B)/replay/%.so)
units: replay

# make snapshots VM=myvm [BUILDS='3.4 4.0']
snapshots: replay $(B)/replay/save
	scripts/as-root env PYTHONPATH=tests $(PYTHON) tests/replay/snapshots.py $(VM) $(BUILDS)

$(B)/replay/%.host.o: bpf/vm/%/programs.bpf.c
	@mkdir -p $(@D)
	$(CC) $(HOST_BPF_FLAGS) -c -o $@ $<

$(B)/fuzz/replay/%.host.o: bpf/vm/%/programs.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(HOST_BPF_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(B)/replay/%.hooks.o: tests/replay/%/hooks.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -g -fPIC -MMD -MP -c -o $@ $<

hooks_of = $(if $(wildcard tests/replay/$(1)/hooks.c),$(B)/replay/$(1).hooks.o)

.SECONDEXPANSION:
$(B)/replay/%.so: $(B)/replay/%.host.o $$(call hooks_of,$$*)
	$(CC) -shared -Wl,-Bsymbolic -o $@ $^

$(B)/fuzz/replay/%.so: $(B)/fuzz/replay/%.host.o $$(call hooks_of,$$*)
	$(CC) -shared -Wl,-Bsymbolic -o $@ $^

# The adapters come as objects, since nothing refers to one by name.
$(B)/replay/replay $(B)/replay/save: $(B)/replay/%: $(B)/asan/tests/replay/%.o \
		$(REPLAY_PARTS:%=$(B)/asan/%.o) $(B)/asan/user/capture/names.o \
		$(B)/asan/user/probe/images.o $(B)/asan/user/probe/task_types.o $(B)/gen/images.o \
		$(patsubst %.c,$(B)/asan/%.o,$(filter user/vm/%,$(SOURCES))) $(B)/asan/units.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(REPLAY_LDFLAGS) -o $@ $^ $(LDLIBS)

$(B)/replay/save: $(B)/asan/tests/replay/catch.o
$(B)/replay/save: REPLAY_LDFLAGS += -Wl,--wrap=layout_pick

$(B)/fuzz/bin/walkers: $(REPLAY_PARTS:%=$(B)/fuzz/obj/%.o) | $(REPLAY_VMS:%=$(B)/fuzz/replay/%.so)
$(B)/fuzz/bin/walkers: FUZZ_LDFLAGS := $(REPLAY_LDFLAGS)

-include $(wildcard $(B)/replay/*.d $(B)/fuzz/replay/*.d)
