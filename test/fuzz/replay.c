/* Runs files through a fuzz target without libFuzzer: each whole, then cut short at many lengths.
 * In an input that stands for a directory, it is one file that is cut. */
#include "test/fuzz/target.h"
#include "util/file.h"
#include "util/mem.h"

enum { MAX_CUTS = 700 };

static void replay_cuts(const uint8_t *data, size_t size)
{
	uint8_t *cut = mem_zero(size, 1);
	for (size_t length = 0; length < size; length += 1 + size / MAX_CUTS) {
		const uint8_t *rest =
			memmem(data + length, size - length, NEXT_FILE, strlen(NEXT_FILE));
		size_t kept = rest ? (size_t)(data + size - rest) : 0;
		memcpy(cut, data, length);
		memcpy(cut + length, data + size - kept, kept);
		LLVMFuzzerTestOneInput(cut, length + kept);
	}
	free(cut);
}

int main(int argc, char **argv)
{
	bool cuts = argc > 1 && strcmp(argv[1], "--cut") == 0;
	for (int i = 1 + cuts; i < argc; i++) {
		struct error e = {0};
		struct file f;
		uint8_t *data = file_open(&f, argv[i], &e) ? file_load(&f, 0, f.size, &e) : NULL;
		if (!data) {
			say("%s", e.text);
			return 1;
		}
		puts(argv[i]);
		fflush(stdout);
		LLVMFuzzerTestOneInput(data, f.size);
		if (cuts)
			replay_cuts(data, f.size);
		free(data);
		file_close(&f);
	}
}
