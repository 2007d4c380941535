# The pprof messages, and the scripts and styles that are compiled into the page and the SVG.
GENERATED += $(B)/gen/pprof.pb-c.h
EXTRA_OBJECTS += $(B)/gen/pprof.pb-c.o

$(B)/gen/%.pb-c.c $(B)/gen/%.pb-c.h: user/output/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(B)/gen/%.pb-c.o: $(B)/gen/%.pb-c.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(B)/user/output/svg.o $(B)/asan/user/output/svg.o: $(wildcard user/output/web/flame.*)
$(B)/user/output/html.o $(B)/asan/user/output/html.o: $(wildcard user/output/web/page.*)
