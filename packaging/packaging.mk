# Installing, and the release files. The Makefile includes this.

PREFIX ?= /usr/local
RELEASE_DIR ?= build
INSTALL = install
VERSION := $(shell sed -n 's/.*TANK_VERSION "\(.*\)"/\1/p' tank/base/version.h)
# The last commit's time, which is also that of every file in a source archive.
SOURCE_DATE_EPOCH ?= $(shell [ -e .git ] && git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile)

# These keep their places in the tree, so that the links between them hold.
DOCUMENTS := LICENSE $(wildcard *.md) $(call find,docs examples nightly/recipes tank/zoo,*)
DOCUMENTS := $(filter-out %.pyc,$(DOCUMENTS))

# Not every shell expands PREFIX=~/.local.
ROOT = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))

build/describe: $(call objects,release,packaging/describe.c $(filter-out cli/main.c,$(CLI_SOURCES))) \
    build/release/libtank.a
	$(call run,LINK,$(CC) $(LDFLAGS) -o $@ $^ $(LIBS))

build/tank.1 build/tank.bash build/tank.zsh: build/%: packaging/%.in build/describe tank/base/version.h
	$(call run,GEN,build/describe $* >$@.commands)
	@sed -e '/^@COMMANDS@$$/{r $@.commands' -e 'd}' -e 's/@VERSION@/$(VERSION)/' \
	  -e "s/@DATE@/$$(date -u +%F -d @$(SOURCE_DATE_EPOCH))/" $< >$@
	@rm $@.commands

.PHONY: install uninstall deb dist gpu-bundle
install: all
	$(INSTALL) -D -m 755 build/tank "$(ROOT)/bin/tank"
	$(INSTALL) -D -m 644 build/tank.1 "$(ROOT)/share/man/man1/tank.1"
	$(INSTALL) -D -m 644 build/tank.bash "$(ROOT)/share/bash-completion/completions/tank"
	$(INSTALL) -D -m 644 build/tank.zsh "$(ROOT)/share/zsh/site-functions/_tank"
	$(INSTALL) -D -m 644 packaging/NOTICE "$(ROOT)/share/doc/tank/NOTICE"
	@for file in $(DOCUMENTS); do \
	  [ -x $$file ] && mode=755 || mode=644; \
	  $(INSTALL) -D -m $$mode $$file "$(ROOT)/share/doc/tank/$$file" || exit; \
	done

uninstall:
	rm -f "$(ROOT)/bin/tank" "$(ROOT)/share/man/man1/tank.1"
	rm -f "$(ROOT)/share/bash-completion/completions/tank" "$(ROOT)/share/zsh/site-functions/_tank"
	rm -rf "$(ROOT)/share/doc/tank"

deb: setup
	@$(MAKE) all
	@mkdir -p "$(RELEASE_DIR)"; root=$$(mktemp -d); trap 'rm -rf "$$root"' EXIT; \
	  $(MAKE) --silent install PREFIX=/usr DESTDIR="$$root" && \
	  SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/deb.sh $(VERSION) "$$root" "$(RELEASE_DIR)"

gpu-bundle: build/tank
	@packaging/gpu_bundle.sh $< "$(RELEASE_DIR)/tank-gpu"

dist:
	@mkdir -p "$(RELEASE_DIR)"
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/dist.sh tank-$(VERSION) "$(RELEASE_DIR)"
