# The builds that people install: see docs/matrix.md.
.PHONY: debian-13
debian-13:
	scripts/debian-root $(B)/matrix/debian-13 trixie $$(cat packages/debian-13.txt)
