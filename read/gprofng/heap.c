/* heaptrace: a packet for every allocation and release of a process. Threads write theirs in blocks
 * of their own, so they are put in order of time first. */
#include "core/heap.h"
#include "read/gprofng/experiment.h"
#include "util/text.h"

/* Values of HTYPE. Those that follow are for mmap, which is no allocation. */
enum { TRACED_MALLOC, TRACED_FREE, TRACED_REALLOC };

struct heap_packet {
	uint64_t time_ns, size;
	uint64_t allocated, released; /* addresses, or 0 */
	stack_id stack;
	context_id context;
};

static bool is_allocator(struct profile *p, site_id site)
{
	const struct nl *nl = site_symbol(p, site);
	return starts_with(base_name(p->sites.at[site].module->path), "libgp-heap") ||
	       (nl && (starts_with(nl->name, "_Znw") || starts_with(nl->name, "_Zna")));
}

static bool take_packet(struct experiment *x, unsigned type, struct cursor *c)
{
	struct profile *p = x->profile;
	const struct packet_layout *l = &x->heap;
	if (type != l->type)
		return true;
	struct observation seen = experiment_observation(x, l, c);
	uint64_t kind = packet_field(l, c, FIELD_HTYPE, 0);
	uint64_t address = packet_field(l, c, FIELD_HVADDR, 0);
	struct heap_packet packet = {x->start_ns + (uint64_t)seen.time,
				     .size = packet_field(l, c, FIELD_HSIZE, 0)};
	if (kind == TRACED_FREE)
		packet.released = address;
	else if (kind <= TRACED_REALLOC)
		packet.allocated = address;
	if (kind == TRACED_REALLOC && (address || !packet.size))
		packet.released = packet_field(l, c, FIELD_HOVADDR, 0);
	if (cur_failed(c))
		return false;
	if (packet.allocated) {
		const char *state;
		stack_id stack = frames_stack(x, seen.frame, seen.thread, seen.time, &state);
		while (p->frames.at[stack].caller && is_allocator(p, p->frames.at[stack].site))
			stack = p->frames.at[stack].caller;
		packet.stack = stack;
		packet.context = profile_context(p, seen.who);
	}
	vec_push(x->heap_packets, packet);
	return true;
}

static void replay(struct ledger *ledger, const struct profile *p, const struct heap_packet *packet)
{
	if (packet->released)
		ledger_release(ledger, packet->released, false);
	if (!packet->allocated)
		return;
	site_id site = p->frames.at[packet->stack].site;
	uint64_t key = (uint64_t)site << 32 | packet->context, weight = MAX(packet->size, 1);
	ledger_open(ledger, key, site);
	ledger_count(ledger, key, packet->context, 1, packet->size);
	uint64_t peaks = ledger_peaks(ledger);
	ledger_allocate(ledger, key, packet->allocated,
			&(struct tracked_block){packet->size, weight, 0});
	ledger_add_stack(ledger, packet->allocated, packet->stack, weight, peaks);
}

bool heap_read(struct experiment *x)
{
	struct profile *p = x->profile;
	if (!x->heap.file)
		return true;
	if (!x->heap.fields[FIELD_HTYPE].size || !x->heap.fields[FIELD_HVADDR].size)
		return fail(p->error, STATUS_MALFORMED,
			    "%s/log.xml: its heap trace has no HTYPE or HVADDR field", x->path);
	if (!experiment_packets(x, x->heap.file, false, take_packet))
		return false;
	size_t n = x->heap_packets.n;
	struct keyed *order = vec_order(packet, x->heap_packets, packet->time_ns);

	struct ledger *ledger = ledger_create(p);
	timeline_next_heap(p);
	for (size_t i = 0; i < n; i++) {
		uint64_t time_ns = order[i].key;
		timeline_hold(p, order[i - (i > 0)].key, time_ns, ledger_live_bytes(ledger));
		replay(ledger, p, &x->heap_packets.at[order[i].value]);
		x->end_ns = MAX(x->end_ns, time_ns + 1);
	}
	if (n)
		timeline_hold(p, order[n - 1].key, x->end_ns - 1, ledger_live_bytes(ledger));
	ledger_charge(ledger);
	ledger_destroy(ledger);
	free(order);
	profile_mark(p, PROF_HAS_HEAP | PROF_HAS_HELD);
	if (x->path == x->top)
		profile_add_heap_input(p);
	return true;
}
