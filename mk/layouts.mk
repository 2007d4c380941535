# The generated layout tables (docs/layouts.md), compiled into one array.
LAYOUT_TABLES := $(sort $(wildcard user/vm/*/layouts/*.txt))
EXTRA_OBJECTS += $(B)/gen/layouts.o

# A folder changes when a table is deleted from it.
$(B)/gen/layouts.c: scripts/list-layouts $(LAYOUT_TABLES) $(wildcard user/vm/*/layouts user/vm/*/layouts/*.$(ARCH))
	@mkdir -p $(@D)
	scripts/list-layouts $(ARCH) $(LAYOUT_TABLES) > $@

$(B)/gen/layouts.o: $(B)/gen/layouts.c user/vm/layout.h
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<
