# mruby from Debian's source, with the SDK.
VMS += $(B)/vms/mruby
MRUBY := $(B)/src/mruby
TIDY_APART += tests/vms/mruby/hooks.c # needs mruby's headers

$(B)/vms/mruby: $(wildcard tests/vms/mruby/*) tests/vms/edit.sh include/vmscope.h
	scripts/debian-source mruby $(MRUBY)
	tests/vms/mruby/add-hooks $(MRUBY)
	cd $(MRUBY) && MRUBY_CONFIG=$(CURDIR)/tests/vms/mruby/config.rb rake >rake.log 2>&1 || \
		{ tail -30 rake.log; false; }
	install -D $(MRUBY)/build/host/bin/mruby $@
