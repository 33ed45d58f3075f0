# make [all] | deps | demo | check | lint | fuzz | bench | install | uninstall | dist | clean
# Honours CC, CPPFLAGS, CFLAGS, LDFLAGS, PREFIX and DESTDIR. B is the build directory.

B ?= build
CFLAGS ?= -O2 -g

OWN_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -Wall -Wextra
LIBS := -Wl,--as-needed -ldw -lelf -liberty -lexpat -lzstd -llzma -lz -lm -pthread

CORE := profv.c modules.c symtab.c output.c $(wildcard core/*.c read/*.c read/*/*.c write/*.c debug/*.c util/*.c)

all: $(B)/prof

$(B)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OWN_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(B)/core.a: $(CORE:%.c=$(B)/obj/%.o)
	@rm -f $@
	$(AR) rcs $@ $^

$(B)/prof: $(B)/obj/prof.o $(B)/core.a
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

clean:
	rm -rf $(B)

-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)
.PHONY: all clean
