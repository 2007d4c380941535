# wabt's wasm-interp from Debian's source, with the SDK. Only the files that it needs are compiled.
VMS += $(B)/vms/wasm-interp
WABT := $(B)/vms/wasm-interp.src
WABT_FILES := binary binary-reader binary-reader-logging color common config error-formatter \
	feature filenames leb128 lexer-source lexer-source-line-finder literal opcode option-parser \
	shared-validator stream type-checker utf8 ir tools/wasm-interp interp/binary-reader-interp \
	interp/interp-util interp/istream interp/interp hooks
WABT_OBJECTS := $(WABT_FILES:%=$(WABT)/src/%.o)
WABT_FLAGS := -std=c++17 -w -DNDEBUG -fno-exceptions -ffunction-sections -I$(WABT)/include -Iinclude

$(WABT)/hooked: $(B)/src/wabt/debian/control tests/vms/wabt/add-hooks
	rm -rf $(WABT) && mkdir -p $(WABT) && cp -r $(B)/src/wabt/src $(B)/src/wabt/include $(WABT)
	tests/vms/wabt/add-hooks $(WABT)
	touch $@

$(WABT)/src/interp/interp.o $(WABT)/src/interp/istream.o: WABT_FLAGS += -O1
$(WABT)/src/interp/interp.o: include/vmscope.h

$(WABT)/src/hooks.o: tests/vms/wabt/hooks.cc include/vmscope.h $(WABT)/hooked
	$(CXX) $(WABT_FLAGS) -O1 -c -o $@ $<

$(WABT)/src/%.o: $(WABT)/hooked
	$(CXX) $(WABT_FLAGS) -c -o $@ $(@:.o=.cc)

$(B)/vms/wasm-interp: $(WABT_OBJECTS)
	$(CC) -c -I$(WABT)/include -o $(WABT)/table.o $(WABT)/src/opcode-code-table.c
	$(CXX) -Wl,--gc-sections -pthread -o $@ $^ $(WABT)/table.o
