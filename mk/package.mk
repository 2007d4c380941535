# `make install`, `make deb` and `make static`: see docs/install.md.
PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
INCLUDEDIR = $(PREFIX)/include
DATADIR = $(PREFIX)/share
UNITDIR = $(PREFIX)/lib/systemd/system
DEB_ARCH := $(ARCH:x86=amd64)
STRIP ?= strip
DEB := $(B)/vmscope_$(VERSION)_$(DEB_ARCH).deb
# The project has no address. Whoever publishes the package gives theirs, as to Debian's own tools.
export MAINTAINER ?= $(if $(DEBEMAIL),$(or $(DEBFULLNAME),vmscope) <$(DEBEMAIL)>,The vmscope project)
STATIC_LIMIT := 10000000
FILL = sed 's|@VERSION@|$(VERSION)|; s|@ARCH@|$(DEB_ARCH)|; s|@BINDIR@|$(BINDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|'

.PHONY: install uninstall deb static pictures

# A cross-build takes the manual and the list of libraries from this CPU's program.
OWN_PROGRAM = $(if $(SYSROOT),build,$(B))/vmscope

$(B)/vmscope.1: scripts/make-man $(B)/vmscope
	scripts/make-man $(OWN_PROGRAM) > $@

install: $(B)/vmscope $(B)/vmscope.1
	install -D $(B)/vmscope '$(DESTDIR)$(BINDIR)/vmscope'
	install -Dm644 include/vmscope.h '$(DESTDIR)$(INCLUDEDIR)/vmscope.h'
	install -Dm644 include/vmscope.rs '$(DESTDIR)$(INCLUDEDIR)/vmscope.rs'
	install -Dm644 $(B)/vmscope.1 '$(DESTDIR)$(DATADIR)/man/man1/vmscope.1'
	install -Dm644 packaging/completion.bash '$(DESTDIR)$(DATADIR)/bash-completion/completions/vmscope'
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/vmscope' packaging/alerts.yml include/vmscope.rs
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/doc/vmscope' docs/*.md
	install -Dm644 -t '$(DESTDIR)$(DATADIR)/doc/vmscope/images' docs/images/*
	install -Dm644 LICENSE '$(DESTDIR)$(DATADIR)/doc/vmscope/copyright'
	$(FILL) packaging/vmscope.pc.in | \
		install -Dm644 /dev/stdin '$(DESTDIR)$(DATADIR)/pkgconfig/vmscope.pc'
	$(FILL) packaging/vmscope@.service.in | \
		install -Dm644 /dev/stdin '$(DESTDIR)$(UNITDIR)/vmscope@.service'

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/vmscope' '$(DESTDIR)$(INCLUDEDIR)/vmscope.h' \
		'$(DESTDIR)$(INCLUDEDIR)/vmscope.rs' \
		'$(DESTDIR)$(UNITDIR)/vmscope@.service'
	rm -rf $(foreach path,man/man1/vmscope.1 bash-completion/completions/vmscope vmscope \
		doc/vmscope pkgconfig/vmscope.pc,'$(DESTDIR)$(DATADIR)/$(path)')

# dpkg-shlibdeps insists on a debian/control, though it needs nothing from it.
deb: $(B)/vmscope $(B)/vmscope.1
	rm -rf $(B)/deb
	install -d $(B)/deb/root/DEBIAN $(B)/deb/debian
	$(MAKE) install PREFIX=/usr UNITDIR=/lib/systemd/system DESTDIR=$(B)/deb/root
	$(STRIP) $(B)/deb/root/usr/bin/vmscope
	$(if $(DECODER),install -m644 /usr/share/doc/libcapstone-dev/copyright \
		$(B)/deb/root/usr/share/doc/vmscope/copyright.capstone)
	gzip -9n $(B)/deb/root/usr/share/man/man1/vmscope.1
	cd $(B)/deb && touch debian/control && dpkg-shlibdeps -O $(abspath $(OWN_PROGRAM)) > depends
	{ $(FILL) packaging/control.in; printf 'Maintainer: %s\n' "$$MAINTAINER"; \
		sed 's/^shlibs:Depends=/Depends: /' $(B)/deb/depends; \
		echo "Installed-Size: $$(du -sk $(B)/deb/root | cut -f1)"; } > $(B)/deb/root/DEBIAN/control
	dpkg-deb --root-owner-group --build $(B)/deb/root $(DEB)

static: $(B)/vmscope-static

# OBJECTS is complete only once every file of mk/ has been read.
.SECONDEXPANSION:
$(B)/vmscope-static: $$(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections -o $@ $^ \
		$(shell $(PKG_CONFIG) --static --libs $(LIBRARIES)) -lstdc++ -lm -pthread -lc -liberty
	@test $$(stat -c %s $@) -le $(STATIC_LIMIT) || { echo "$@ is over $(STATIC_LIMIT) bytes" >&2; false; }

pictures: $(B)/vmscope
	scripts/install-packages test pictures
	scripts/as-root env PYTHONPATH=tests $(PYTHON) scripts/make-pictures.py docs/images
