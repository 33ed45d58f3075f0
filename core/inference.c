/* What a function's machine code shows of its frame. */
#include "arch/x86_64/code.h"
#include "core/stacks.h"
#include "debug/elffile.h"

enum { MAX_FUNCTION_BYTES = 1 << 20 };

/* Its bytes are NULL if it cannot be read. Close f afterwards. */
static struct machine_code read_code(struct module *m, struct elffile *f, uint64_t addr,
				     uint64_t size)
{
	bool opened =
		size <= MAX_FUNCTION_BYTES && arch_understands(&m->layout) && module_open(m, f);
	return (struct machine_code){&m->layout, addr,
				     opened ? elffile_code(f, &m->layout, addr, size) : NULL, size};
}

/* Adds a function's stretches to the profile's, with one at the highest address to end them. */
static void infer_function(struct profile *p, struct module *m, const struct nl *nl)
{
	struct elffile f = {0};
	struct machine_code code = read_code(m, &f, nl->value, nl->size);
	inferred_list list = code.bytes ? arch_infer_frames(code) : (inferred_list){0};
	vec_each (stretch, list)
		vec_push(p->inferred, *stretch);
	vec_push(p->inferred, (struct inferred_stretch){.addr = UINT64_MAX});
	free(list.at);
	elffile_close(&f);
}

struct inferred_frame profile_infer_frame(struct profile *p, struct module *m, uint64_t link_addr)
{
	namelist_load(m);
	const struct nl *nl = nllookup(m, link_addr);
	struct inferred_frame frame = {0};
	if (!nl)
		return frame;
	uint32_t *first = map_slot(&p->inferred_index, nl->value, m->id);
	if (!*first) {
		*first = (uint32_t)p->inferred.n + 1;
		infer_function(p, m, nl);
	}
	for (size_t i = *first - 1; i < p->inferred.n && p->inferred.at[i].addr <= link_addr; i++)
		frame = p->inferred.at[i].frame;
	return frame;
}

int32_t module_frame_bytes(struct module *m, uint64_t start, uint64_t link_addr)
{
	struct elffile f = {0};
	struct machine_code code = read_code(m, &f, start, link_addr + 1 - start);
	int32_t bytes = start && code.bytes ? arch_frame_bytes(code) : -1;
	elffile_close(&f);
	return bytes;
}
