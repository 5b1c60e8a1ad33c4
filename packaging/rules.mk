# make install, uninstall, dist and deb.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/allocbpf
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(DATADIR)/zsh/site-functions
INSTALL ?= install

MANUAL := $(BUILD)/manual
RELEASE := allocbpf-$(VERSION)
DOCUMENTS := README.md CHANGELOG.md $(wildcard docs/*.md docs/images/* examples/* packaging/*.ini packaging/*.yml)
MAN_PAGE = $(DESTDIR)$(MANDIR)/man8/allocbpf.8
BASH_COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/allocbpf
ZSH_COMPLETION = $(DESTDIR)$(ZSHDIR)/_allocbpf
UNIT = $(DESTDIR)$(UNITDIR)/allocbpf.service

.PHONY: install uninstall dist deb FORCE

$(MANUAL)/describe: $(BUILD)/packaging/manual/describe.o $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) \
		$(GENERATED_OBJECTS)
	$(call say,LINK)
	mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) $(LDLIBS) -o $@

$(addprefix $(MANUAL)/,man bash zsh): $(MANUAL)/%: packaging/manual/%.in $(MANUAL)/describe
	$(call say,GEN )
	$(MANUAL)/describe $* >$@.options
	sed -e 's|@VERSION@|$(VERSION)|' -e '/^@OPTIONS@$$/{r $@.options' -e 'd}' $< >$@

all: $(addprefix $(MANUAL)/,man bash zsh)

install: all
	$(INSTALL) -D -m 755 $(BUILD)/allocbpf "$(DESTDIR)$(BINDIR)/allocbpf"
	$(INSTALL) -D -m 644 $(MANUAL)/man "$(MAN_PAGE)"
	$(INSTALL) -D -m 644 $(MANUAL)/bash "$(BASH_COMPLETION)"
	$(INSTALL) -D -m 644 $(MANUAL)/zsh "$(ZSH_COMPLETION)"
	$(INSTALL) -D -m 644 packaging/allocbpf.service "$(UNIT)"
	sed -i 's|@DOCDIR@|$(DOCDIR)|' "$(MAN_PAGE)"
	sed -i 's|^ExecStart=|&$(BINDIR)/|' "$(UNIT)"
	for file in $(DOCUMENTS); do \
		$(INSTALL) -D -m 644 $$file "$(DESTDIR)$(DOCDIR)/$$file" || exit; \
	done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/allocbpf" "$(MAN_PAGE)" "$(BASH_COMPLETION)" "$(ZSH_COMPLETION)" \
		"$(UNIT)" $(DOCUMENTS:%="$(DESTDIR)$(DOCDIR)/%")
	[ ! -d "$(DESTDIR)$(DOCDIR)" ] || find "$(DESTDIR)$(DOCDIR)" -depth -type d -empty -delete

# From a checkout or from an unpacked release alike.
$(BUILD)/$(RELEASE).tar.gz: FORCE
	$(call say,TAR )
	mkdir -p $(@D)
	tar -czf $@ --sort=name --owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX \
		--exclude=__pycache__ --transform 's|^|$(RELEASE)/|S' \
		.ci .clang-format .clang-tidy .flake8 CHANGELOG.md LICENSE Makefile README.md \
		bpf docs examples packaging scripts tests user vmlinux

dist: $(BUILD)/$(RELEASE).tar.gz

deb: dist
	packaging/debian/build $(BUILD) $(VERSION)
