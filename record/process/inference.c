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

static inferred_list infer_function(struct module *m, const struct nl *nl)
{
	struct machine_code code = {&m->layout, nl->value, .size = nl->size};
	inferred_list list = {0};
	struct elffile f;
	if (nl->size > MAX_FUNCTION_BYTES || !arch_understands(&m->layout) || !module_open(m, &f))
		return list;
	code.bytes = elffile_code(&f, &m->layout, code.addr, code.size);
	if (code.bytes)
		list = arch_infer_frames(code);
	elffile_close(&f);
	return list;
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
	inference->base.find = find;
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
