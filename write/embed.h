/* Makes a file of write/page/ a string of the program. */
#ifndef WRITE_EMBED_H
#define WRITE_EMBED_H

#define EMBED(symbol, path)                                                                        \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol          \
		":\n.incbin \"" path "\"\n.byte 0\n.popsection");                                  \
	extern const char symbol[]

#endif
