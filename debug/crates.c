/* Each place that can panic holds its source path, such as
 * ".cargo/registry/src/INDEX/serde_json-1.0.1/src/de.rs", in the program's constants. */
#include "debug/crates.h"

#include <ctype.h>

#include "debug/elffile.h"

#define REGISTRY "/registry/"
enum { MAX_PATH_BYTES = 160 };

/* Cuts a folder's name before "-1.0.1" or the like. False if it has no version. */
static bool cut_version(char *folder)
{
	for (char *dash = folder; (dash = strchr(dash, '-')); *dash = '_') {
		if (isdigit((unsigned char)dash[1]) &&
		    dash[1 + strspn(dash + 1, "0123456789")] == '.') {
			*dash = '\0';
			return true;
		}
	}
	return false;
}

void crates_find(const char *path, struct strings *crates)
{
	struct elffile f;
	if (!elffile_open(&f, path, NULL))
		return;
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elffile_section(&f, ".rodata", &header), NULL);
	const char *at = data ? data->d_buf : NULL, *end = at ? at + data->d_size : NULL;
	for (; at && (at = memmem(at, (size_t)(end - at), REGISTRY, strlen(REGISTRY))); at++) {
		char text[MAX_PATH_BYTES + 1] = "", *rest = text, *folder;
		memcpy(text, at, MIN((size_t)(end - at), MAX_PATH_BYTES));
		while ((folder = strsep(&rest, "/")) && !cut_version(folder))
			;
		if (folder)
			strings_add(crates, folder);
	}
	elffile_close(&f);
}
