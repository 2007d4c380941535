# `make fuzz` runs every tests/fuzz/fuzz_NAME.c for ten minutes under libFuzzer, ASan and UBSan.
# `make fuzz FUZZ='elf names' FUZZ_SECONDS=60` runs fewer, for less time.
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZ_OBJECTS := $(patsubst %.c,$(B)/fuzz/obj/%.o,$(filter-out user/top/% user/serve/% user/cli/%,$(SOURCES)))

.PHONY: fuzz fuzzers
fuzz:
	scripts/install-packages build test
	$(MAKE) $(JOBS) fuzzers conda
	PYTHONPATH=tests $(PYTHON) tests/fuzz/run.py $(FUZZ_SECONDS) $(FUZZ)

fuzzers: $(FUZZ:%=$(B)/fuzz/bin/%)

.SECONDEXPANSION:
$(B)/fuzz/obj/%.o: %.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(filter-out $(WARNINGS),$(USER_FLAGS)) $(SANITIZE) -fsanitize=fuzzer-no-link \
		-MMD -MP -c -o $@ $<

# Objects, not an archive: nothing refers to an adapter by name.
$(B)/fuzz/bin/%: $(B)/fuzz/obj/tests/fuzz/fuzz_%.o $(FUZZ_OBJECTS) $(B)/gen/images.o $$(EXTRA_OBJECTS)
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer $(FUZZ_LDFLAGS) -o $@ $^ $(LDLIBS)

$(B)/fuzz/bin/adapters: FUZZ_LDFLAGS := -Wl,--wrap=pread

-include $(wildcard $(FUZZ_OBJECTS:.o=.d) $(B)/fuzz/obj/tests/*/*.d)
