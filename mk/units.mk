# Unit tests: each tests/unit/test_NAME.c is one Check program, built with ASan and UBSan against
# the code that need no kernel.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_SOURCES := $(filter-out user/probe/% user/capture/% user/top/% user/serve/% user/cli/%,$(SOURCES)) \
	user/serve/places.c user/serve/series.c
UNITS := $(patsubst tests/unit/%.c,$(B)/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: units
units: $(UNITS)

.SECONDEXPANSION:
$(B)/asan/%.o: %.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(B)/asan/units.a: $(UNIT_SOURCES:%.c=$(B)/asan/%.o) $$(EXTRA_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(B)/unit/%: $(B)/asan/tests/unit/%.o $(B)/asan/units.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LDLIBS) $(shell pkg-config --libs check)

-include $(wildcard $(SOURCES:%.c=$(B)/asan/%.d) $(B)/asan/tests/*/*.d)
