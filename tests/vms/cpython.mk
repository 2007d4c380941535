matrix-builds: $(B)/matrix/python-3.11-musl/bin/python3.11

$(B)/matrix/python-3.11-musl/bin/python3.11:
	tests/vms/cpython/build-musl $(B)/matrix/python-3.11-musl

# Debian 13's CPython, with the SDK and without. Debian's patches would call for autoconf.
VMS += $(B)/vms/python $(B)/vms/python-plain
TIDY_APART += tests/vms/cpython/hooks.c
PYTHON_SOURCE := $(B)/src/python3.13
PYTHON_HOOKS := include/vmscope.h $(addprefix tests/vms/cpython/,add-hooks build hooks.c hooks.h)

$(PYTHON_SOURCE)/configure:
	scripts/debian-source python3.13/trixie $(PYTHON_SOURCE) --skip-patches

$(B)/vms/python: $(PYTHON_SOURCE)/configure $(PYTHON_HOOKS)
	tests/vms/cpython/build $(PYTHON_SOURCE) $@.src
	ln -sf python.src/hooked/python $@

$(B)/vms/python-plain: $(B)/vms/python
	ln -sf python.src/tree/python $@

matrix-builds: $(B)/matrix/python-stats/hooked/python

$(B)/matrix/python-stats/hooked/python: $(PYTHON_SOURCE)/configure $(PYTHON_HOOKS)
	tests/vms/cpython/build $(PYTHON_SOURCE) $(B)/matrix/python-stats --enable-pystats OPT='-O1 -DNDEBUG'
