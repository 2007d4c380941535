# The builds that people install: see docs/matrix.md. A VM's own file in tests/vms/ adds the builds
# that it makes from source to the prerequisites of `matrix-builds`.
MATRIX_RESULTS := $(B)/matrix/results.json

.PHONY: debian-13 matrix-builds test-matrix check-matrix
debian-13:
	scripts/debian-root $(B)/matrix/debian-13 trixie $$(cat packages/debian-13.txt)

matrix-builds: debian-13 conda
	scripts/install-conda $(B)/conda $(wildcard packages/conda-matrix*.txt)

test-matrix:
	scripts/install-packages build demo test matrix
	$(MAKE) $(JOBS) all vms matrix-builds
	$(MAKE) --no-print-directory check-matrix

check-matrix:
	scripts/as-root env VMSCOPE_MATRIX=$(MATRIX_RESULTS) $(PYTHON) -m pytest tests -m matrix; \
	status=$$?; scripts/make-table.py $(MATRIX_RESULTS) README.md docs/matrix.md && exit $$status
