matrix-builds: $(B)/matrix/python-3.11-musl/bin/python3.11

$(B)/matrix/python-3.11-musl/bin/python3.11:
	tests/vms/cpython/build-musl $(B)/matrix/python-3.11-musl
