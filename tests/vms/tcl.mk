# Debian's Tcl 8.6, unpatched, with its own USDT probes. It is linked statically, and finds its
# script library in the source tree.
VMS += $(B)/vms/tclsh
TCL_SOURCE := $(abspath $(B)/src/tcl)

$(B)/vms/tclsh:
	scripts/debian-source tcl8.6 $(TCL_SOURCE)
	cd $(TCL_SOURCE)/unix && ./configure --enable-dtrace --disable-shared >configure.log 2>&1
	$(MAKE) -s -C $(TCL_SOURCE)/unix tclsh TCL_LIBRARY=$(TCL_SOURCE)/library \
		>$(TCL_SOURCE)/unix/make.log 2>&1 || { tail $(TCL_SOURCE)/unix/make.log; false; }
	install -D $(TCL_SOURCE)/unix/tclsh $@
