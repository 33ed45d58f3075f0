"""Writes small ELF files that hold symbols and no real code."""
import struct
from collections import namedtuple

FUNC, NOTYPE, IFUNC, FILE = 2, 0, 10, 4
LOCAL, GLOBAL, WEAK = 0, 1, 2
Symbol = namedtuple("Symbol", "name value size bind type", defaults=(GLOBAL, FUNC))
HEADERS = 0x1000  # the text starts this far above the origin


def write(path, symbols, origin=0x400000, bits=64, order="<", shared=False, machine=None,
          text_size=None):
    """One read-only segment from origin, with .text at origin + HEADERS.

    Each symbol is a Symbol or a tuple of its fields; a name may be bytes. Returns the end address.
    """
    symbols = [Symbol(*s) for s in symbols]
    text = origin + HEADERS
    if text_size is None:
        text_size = max([s.value + s.size for s in symbols] + [text]) - text + 16
    wide = bits == 64
    word = "Q" if wide else "I"

    def pack(layout, *values):
        return struct.pack(order + layout.replace("W", word), *values)

    names = bytearray(b"\0")
    table = bytearray(24 if wide else 16)
    for s in sorted(symbols, key=lambda s: s.bind != LOCAL):
        info, section = s.bind << 4 | s.type, 0xFFF1 if s.type == FILE else 1
        table += (pack("IBBHQQ", len(names), info, 0, section, s.value, s.size) if wide else
                  pack("IIIBBH", len(names), s.value, s.size, info, 0, section))
        names += (s.name if isinstance(s.name, bytes) else s.name.encode()) + b"\0"
    section_names = b"\0.text\0.symtab\0.strtab\0.shstrtab\0"
    names += bytes(-(len(names) + len(section_names)) % 8)

    at_table = 128
    at_names = at_table + len(table)
    at_section_names = at_names + len(names)
    at_sections = at_section_names + len(section_names)
    size = HEADERS + text_size
    first_global = 1 + sum(s.bind == LOCAL for s in symbols)
    header = b"\x7fELF" + bytes([2 if wide else 1, 1 if order == "<" else 2, 1]) + bytes(9)
    header += pack("HHIWWWIHHHHHH", 3 if shared else 2, machine or (62 if wide else 3), 1, text,
                   64 if wide else 52, at_sections, 0, 64 if wide else 52, 56 if wide else 32, 1,
                   64 if wide else 40, 5, 4)
    header += (pack("IIQQQQQQ", 1, 5, 0, origin, origin, size, size, 4096) if wide else
               pack("IIIIIIII", 1, 0, origin, origin, size, size, 5, 4096))
    sections = [
        (0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (1, 8, 6, text, HEADERS, text_size, 0, 0, 1, 0),
        (7, 2, 0, 0, at_table, len(table), 3, first_global, 8, 24 if wide else 16),
        (15, 3, 0, 0, at_names, len(names), 0, 0, 1, 0),
        (23, 3, 0, 0, at_section_names, len(section_names), 0, 0, 1, 0),
    ]
    with open(path, "wb") as out:
        out.write(header.ljust(at_table, b"\0") + table + names + section_names)
        out.write(b"".join(pack("IIWWWWIIWW", *s) for s in sections))
    return origin + size
