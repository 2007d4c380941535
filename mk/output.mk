# The pprof messages, and the scripts and styles that are compiled into the page and the SVG.
GENERATED += $(B)/gen/pprof.pb-c.h
EXTRA_OBJECTS += $(B)/gen/pprof.pb-c.o

$(B)/gen/%.pb-c.c $(B)/gen/%.pb-c.h: user/output/formats/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(B)/gen/%.pb-c.o: $(B)/gen/%.pb-c.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(B)/user/output/formats/svg.o $(B)/asan/user/output/formats/svg.o: $(wildcard user/output/formats/web/flame.*)
$(B)/user/output/formats/html.o $(B)/asan/user/output/formats/html.o: $(wildcard user/output/formats/web/page.*)
