/* Finds a function's code, and keeps what has been inferred from it. */
#include "record/process/inference.h"

#include "arch/x86_64/code.h"
#include "debug/elffile.h"

enum { MAX_FUNCTION_BYTES = 1 << 20 };

struct inference {
	struct frame_inference base;
	VEC(inferred_list) functions;
	struct map index; /* by address and module: 1 + index */
};

/* Its bytes are NULL if it cannot be read. Close f afterwards. */
static struct machine_code read_code(struct module *m, struct elffile *f, uint64_t addr,
				     uint64_t size)
{
	bool opened =
		size <= MAX_FUNCTION_BYTES && arch_understands(&m->layout) && module_open(m, f);
	return (struct machine_code){&m->layout, addr,
				     opened ? elffile_code(f, &m->layout, addr, size) : NULL, size};
}

static inferred_list infer_function(struct module *m, const struct nl *nl)
{
	struct elffile f = {0};
	struct machine_code code = read_code(m, &f, nl->value, nl->size);
	inferred_list list = code.bytes ? arch_infer_frames(code) : (inferred_list){0};
	elffile_close(&f);
	return list;
}

static int32_t frame_bytes(struct module *m, uint64_t start, uint64_t link_addr)
{
	struct elffile f = {0};
	struct machine_code code = read_code(m, &f, start, link_addr + 1 - start);
	int32_t bytes = code.bytes ? arch_frame_bytes(code) : -1;
	elffile_close(&f);
	return bytes;
}

static struct inferred_frame find(struct frame_inference *base, struct module *m,
				  const struct nl *nl, uint64_t link_addr)
{
	struct inference *inference = (struct inference *)base;
	uint32_t at = vec_index_for(inference->functions, &inference->index, nl->value, m->id,
				    infer_function(m, nl));
	struct inferred_frame frame = {0};
	vec_each (stretch, inference->functions.at[at])
		if (stretch->addr <= link_addr)
			frame = stretch->frame;
	return frame;
}

struct frame_inference *inference_create(void)
{
	struct inference *inference = mem_zero(1, sizeof *inference);
	inference->base = (struct frame_inference){find, frame_bytes};
	return &inference->base;
}

void inference_destroy(struct frame_inference *base)
{
	struct inference *inference = (struct inference *)base;
	vec_each (list, inference->functions)
		free(list->at);
	free(inference->functions.at);
	map_destroy(&inference->index);
	free(inference);
}
