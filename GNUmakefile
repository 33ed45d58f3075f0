# make [all] | deps | demo | check | check-guests | check-bursts | lint | fuzz | bench | install | uninstall | dist | clean
# Honours CC, CPPFLAGS, CFLAGS, LDFLAGS, PREFIX and DESTDIR. B is the build directory, and
# SANITIZE holds sanitizer flags for the three commands (never for the agent, which runs in other programs).

B ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

VERSION := $(shell sed -n 's/^.define PROF_VERSION "\(.*\)"/\1/p' util/version.h)
SONAME := libprof.so.1
LIBDIR_FROM_BINDIR := $(shell realpath -ms --relative-to="$(BINDIR)" "$(LIBDIR)")
PREFIX_FROM_LIBDIR := $(shell realpath -ms --relative-to="$(LIBDIR)" "$(PREFIX)")

OWN_FLAGS := -std=gnu11 -D_GNU_SOURCE -I. -Wall -Wextra
RECORD_FLAGS := -DLIBDIR_FROM_BINDIR='"$(LIBDIR_FROM_BINDIR)"'
LIBS := -Wl,--as-needed -ldw -lelf -lZydis -liberty -lexpat -lzstd -llzma -lz -lm -ldl -pthread
# The agent must not count its own calls or need libc's help, and its wrappers rely on tail calls.
AGENT_FLAGS = $(filter-out -p -pg -finstrument-functions -fsanitize% -flto% --coverage,$(CFLAGS)) \
	-O2 -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -fno-lto -fno-stack-protector \
	-U_FORTIFY_SOURCE -foptimize-sibling-calls \
	$(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),-mno-outline-atomics)
AGENT_LDFLAGS = $(filter-out -p -pg -fsanitize% -static -pie --coverage,$(LDFLAGS)) \
	-shared -Wl,-z,initfirst,-z,now,-z,nodelete

CORE := profv.c modules.c symtab.c output.c \
	$(sort $(wildcard core/*.c perf/*.c read/*.c read/*/*.c report/*.c save/*.c write/*.c \
		 arch/*/*.c debug/*.c util/*.c))
RECORD := $(sort $(wildcard record/*.c record/*/*.c record/source/*/*.c))
DIFF := $(sort $(wildcard diff/*.c diff/*/*.c))
# The agent's parts: for all its forms, the dynamic ones, those with timers, the one that patches,
# the one that wraps the allocator, and those that can write a profile with no prof-record.
AGENT := $(addprefix agent/,hooks/count.c loader.c objects.c pool.c process.c sample.c sigstack.c \
	thread.c timer.c hooks/aarch64.S hooks/x86_64.S)
DYNAMIC := $(addprefix agent/,bytes.c symbols.c wrap/exec.c wrap/life.c)
TIMER := agent/wrap/signals.c agent/wrap/threads.c
ALONE := agent/standalone/standalone.c agent/standalone/names.c util/monbuild.c
PATCH := $(sort $(wildcard agent/patch/*.c))
HEAP := $(if $(filter x86_64-% aarch64-%,$(shell $(CC) -dumpmachine)),$(sort $(wildcard agent/heap/*.c)))
PRELOADS := libprof-hooks.so libprof-timer.so libprof-patch.so libprof-heap.so
COMMANDS := prof prof-record prof-diff

all: $(COMMANDS:%=$(B)/%) lib
lib: $(B)/libprof.so $(B)/libprof.a $(PRELOADS:%=$(B)/%)

# In "make -j deps demo", nothing is compiled until the packages are there.
AFTER_DEPS := $(filter deps deps-dev,$(MAKECMDGOALS))

$(B)/obj/%.o: %.c | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) $(OWN_FLAGS) -D_FILE_OFFSET_BITS=64 $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(B)/obj/write/html.o $(B)/obj/write/page.o: $(wildcard write/page/*)
$(B)/obj/record/main.o: OWN_FLAGS += $(RECORD_FLAGS)
$(B)/obj/record/main.o: $(B)/libdir

# Rewritten only when it changes, so that installing elsewhere rebuilds what depends on it.
$(B)/libdir: FORCE
	@mkdir -p $(@D)
	@echo '$(LIBDIR_FROM_BINDIR)' | cmp -s - $@ || echo '$(LIBDIR_FROM_BINDIR)' >$@

$(B)/core.a: $(CORE:%.c=$(B)/obj/%.o)
	@rm -f $@
	$(AR) rcs $@ $^

$(B)/prof: $(B)/obj/prof.o $(B)/core.a
$(B)/prof-record: $(RECORD:%.c=$(B)/obj/%.o) $(B)/core.a
$(B)/prof-diff: $(DIFF:%.c=$(B)/obj/%.o) $(B)/core.a
$(COMMANDS:%=$(B)/%):
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS) $(LDLIBS)

$(B)/shared/%.o: % | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) $(OWN_FLAGS) $(CPPFLAGS) $(AGENT_FLAGS) -MMD -MP -c -o $@ $<

$(B)/static/%.o: % | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(CC) $(OWN_FLAGS) -DPROF_STATIC $(CPPFLAGS) $(AGENT_FLAGS) -MMD -MP -c -o $@ $<

$(B)/preload/%.o: % $(B)/versions.h
	@mkdir -p $(@D)
	$(CC) $(OWN_FLAGS) -DPROF_PRELOAD -I$(B) $(CPPFLAGS) $(AGENT_FLAGS) -MMD -MP -c -o $@ $<

$(B)/versions.h $(B)/versions.map: $(B)/versions.%: tools/versions.sh | $(AFTER_DEPS)
	@mkdir -p $(@D)
	tools/versions.sh $* "$$($(CC) $(CFLAGS) $(LDFLAGS) -print-file-name=libc.so.6)" >$@

$(B)/$(SONAME): $(patsubst %,$(B)/shared/%.o,$(AGENT) $(DYNAMIC) $(TIMER) $(ALONE))
	$(CC) $(AGENT_FLAGS) $(AGENT_LDFLAGS) -o $@ $^ -Wl,-soname,$(SONAME),-z,defs

$(B)/libprof.so: $(B)/$(SONAME)
	ln -sf $(SONAME) $@

# One object, so that any reference brings in all of it.
$(B)/libprof.a: $(patsubst %,$(B)/static/%.o,$(AGENT) agent/wrap/threads.c $(ALONE))
	$(CC) -r -nostdlib -o $(B)/libprof.o $^
	@rm -f $@
	$(AR) rcs $@ $(B)/libprof.o

$(B)/libprof-timer.so $(B)/libprof-patch.so $(B)/libprof-heap.so: $(TIMER:%=$(B)/preload/%.o)
$(B)/libprof-patch.so $(B)/libprof-heap.so: $(PATCH:%=$(B)/preload/%.o)
$(B)/libprof-heap.so: $(HEAP:%=$(B)/preload/%.o)
$(B)/libprof-heap.so: AGENT_LDFLAGS += -Wl,-z,separate-code
$(PRELOADS:%=$(B)/%): $(patsubst %,$(B)/preload/%.o,$(AGENT) $(DYNAMIC)) $(B)/versions.map
	$(CC) $(AGENT_FLAGS) $(AGENT_LDFLAGS) -nostdlib -o $@ $(filter %.o,$^) -lgcc \
		-Wl,--version-script=$(B)/versions.map

deps:
	@tools/deps.sh build $(if $(filter check,$(MAKECMDGOALS)),check) $(if $(filter bench,$(MAKECMDGOALS)),bench) \
		$(if $(filter check-guests check-bursts,$(MAKECMDGOALS)),guests)

deps-dev:
	@tools/deps.sh build check consumers lint
	@tools/sysroot.sh build/sysroot

demo: all
	@CC='$(CC)' demo/run.sh $(B)

check: all $(B)/replay
	@BUILD='$(B)' SANITIZE='$(SANITIZE)' test/run.sh $(SUITES)

GUEST_CACHE ?= $(B)/guests
check-bursts: override GUESTS = bursts
check-guests check-bursts: dist | $(AFTER_DEPS)
	@GUEST_CACHE='$(GUEST_CACHE)' test/guests/run.sh $(B)/prof-$(VERSION).tar.gz $(GUESTS)

lint: $(B)/versions.h
	@tools/lint.sh -I$(B) $(OWN_FLAGS) $(RECORD_FLAGS)

FUZZ_SANITIZE := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
# Instrumented, the limit on a trace's replay steps would take long enough to look like a hang.
FUZZ_CFLAGS := -O1 -g -DFIRST_REPLAY_STEPS=65536
fuzz: all
	$(MAKE) B=$(B)/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' SANITIZE='$(FUZZ_SANITIZE)' $(B)/fuzz/fuzzer
	@test/fuzz/run.sh $(B)/fuzz $(TARGETS)

$(B)/fuzzer: LIBS += -fsanitize=fuzzer
$(B)/replay: $(B)/obj/test/fuzz/replay.o
FUZZED := test/fuzz/target.c test/fuzz/planner.c test/fuzz/memory.c $(filter-out %/main.c,$(DIFF) $(RECORD))
$(B)/fuzzer $(B)/replay: $(FUZZED:%.c=$(B)/obj/%.o) $(B)/core.a
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $(filter %.o,$^) $(B)/core.a $(LIBS) $(LDLIBS)

bench: all
	@BUILD='$(B)' python3 -B bench/run.py $(BENCHES)

D_BIN = $(DESTDIR)$(BINDIR)
D_LIB = $(DESTDIR)$(LIBDIR)
D_DATA = $(DESTDIR)$(DATADIR)

install: all
	install -D -t "$(D_BIN)" $(COMMANDS:%=$(B)/%)
	install -D -m 644 -t "$(D_LIB)" $(B)/$(SONAME) $(B)/libprof.a $(PRELOADS:%=$(B)/%)
	ln -sf $(SONAME) "$(D_LIB)/libprof.so"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" agent/prof.h
	sed 's|@VERSION@|$(VERSION)|; s|@PREFIX@|$(PREFIX_FROM_LIBDIR)|' agent/libprof.pc.in >$(B)/libprof.pc
	install -D -m 644 -t "$(D_LIB)/pkgconfig" $(B)/libprof.pc
	install -D -m 644 -t "$(D_DATA)/man/man1" $(COMMANDS:%=doc/%.1)
	install -D -m 644 -t "$(D_DATA)/man/man3" doc/libprof.3
	install -D -m 644 -t "$(D_DATA)/doc/prof" README LICENSE doc/*.md doc/*.c doc/*.png doc/*.yml
	for name in $(COMMANDS); do \
		install -D -m 644 tools/completion.bash "$(D_DATA)/bash-completion/completions/$$name" || exit; \
	done

uninstall:
	for name in $(COMMANDS); do \
		rm -f "$(D_BIN)/$$name" "$(D_DATA)/man/man1/$$name.1" "$(D_DATA)/bash-completion/completions/$$name"; \
	done
	rm -f "$(D_LIB)/$(SONAME)" "$(D_LIB)/libprof.so" "$(D_LIB)/libprof.a" "$(D_LIB)/pkgconfig/libprof.pc"
	rm -f $(PRELOADS:%="$(D_LIB)/%")
	rm -f "$(DESTDIR)$(INCLUDEDIR)/prof.h" "$(D_DATA)/man/man3/libprof.3"
	rm -rf "$(D_DATA)/doc/prof"

SOURCES := GNUmakefile README LICENSE .ci .clang-format .clang-tidy .shellcheckrc $(wildcard *.c *.h) \
	agent arch bench core debian debug demo diff doc perf read record report save test tools util write

dist:
	@mkdir -p $(B)
	tar -czf $(B)/prof-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
		--exclude=__pycache__ --transform='s|^|prof-$(VERSION)/|S' $(SOURCES)

clean:
	rm -rf $(B)

-include $(shell find $(B)/obj $(B)/shared $(B)/static $(B)/preload -name '*.d' 2>/dev/null)
.PHONY: all lib deps deps-dev demo check check-guests check-bursts lint fuzz bench install uninstall dist clean FORCE
.DELETE_ON_ERROR:
.SUFFIXES:
MAKEFLAGS += --no-builtin-rules
