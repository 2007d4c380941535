# Debian's Lua 5.4, built three ways with the same flags: with the SDK, without it, and with an
# ordinary USDT probe for each event, which the benchmarks trace with bpftrace.
VMS += $(B)/vms/lua $(B)/vms/lua-plain $(B)/vms/luajit
TIDY_APART += tests/vms/lua/hooks.c tests/vms/luajit/hooks.c # these need the VMs' own headers
TIDY_APART += tests/workloads/lua/host.c
LUA_FLAGS := -std=gnu99 -O2 -DLUA_COMPAT_5_3 -DLUA_USE_LINUX

.PHONY: bench-vms
bench-vms: $(B)/vms/lua-usdt

$(B)/src/%/debian/control:
	scripts/debian-source $* $(B)/src/$*

# $(1): more compiler flags. The source is copied to $@.src first.
define build_lua
	echo '#define DEB_HOST_MULTIARCH "x86_64-linux-gnu"' > $@.src/lua5.4-deb-multiarch.h
	cd $@.src && rm luac.c && $(CC) $(LUA_FLAGS) $(1) -Wl,-E -o $(abspath $@) *.c -lm -ldl
endef

define copy_lua
	rm -rf $@.src && mkdir -p $(@D) && cp -r $(B)/src/lua5.4/src $@.src
endef

$(B)/vms/lua-plain: $(B)/src/lua5.4/debian/control
	$(copy_lua)
	$(call build_lua,)

$(B)/vms/lua: $(B)/src/lua5.4/debian/control include/vmscope.h $(wildcard tests/vms/lua/*)
	$(copy_lua)
	tests/vms/lua/add-hooks $@.src
	$(call build_lua,-I$(CURDIR)/include)

$(B)/vms/lua-usdt: $(B)/src/lua5.4/debian/control tests/vms/lua/add-usdt
	$(copy_lua)
	tests/vms/lua/add-usdt $@.src
	$(call build_lua,)

$(B)/vms/luajit: $(B)/src/luajit/debian/control include/vmscope.h $(wildcard tests/vms/luajit/*)
	rm -rf $@.src && mkdir -p $(@D) && cp -r $(B)/src/luajit $@.src
	tests/vms/luajit/add-hooks $@.src/src
	$(MAKE) -s -C $@.src/src $(if $(SYSROOT),CROSS=aarch64-linux-gnu-) \
		E=@: CCWARN=-w BUILDMODE=static TARGET_CFLAGS=-I$(CURDIR)/include luajit
	cp $@.src/src/luajit $@
