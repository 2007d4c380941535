# `make soak` traces VMs that make and free code for ten minutes. `make test` runs a few seconds of it.
SOAK_SECONDS ?= 600

.PHONY: soak
soak:
	scripts/install-packages build demo test
	$(MAKE) $(JOBS) all $(B)/vms/lua $(B)/vms/toy
	scripts/as-root env SOAK_SECONDS=$(SOAK_SECONDS) $(PYTHON) -m pytest -s tests/soak
