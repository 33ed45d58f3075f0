/* One look at a thread: whether it is waiting, and where. */
#include <errno.h>

#include "record/source/waits/waits.h"
#include "util/progress.h"

enum { MOST_TRIES = 64 };

static struct wait_place unknown_place(struct inspector *s, const char *state)
{
	return (struct wait_place){recording_marker(s->rec, MARKER_UNKNOWN), .state = state};
}

static struct wait_place hidden_place(struct inspector *s, pid_t tid, int cause)
{
	struct proc_status status;
	if (!proc_status(tid, &status) || strchr("RZX", status.state))
		return (struct wait_place){0};
	s->refusal = cause;
	return unknown_place(s, kind_of_wait(tid, UNKNOWN_CALL, (uint64_t[3]){0}));
}

/* ---- Waits that have been seen before ---- */

/* The index of the wait with that stack, or else of the oldest. */
static size_t index_of(const struct habits *h, stack_id whole)
{
	size_t i = 0;
	while (i + 1 < COUNT_OF(h->waits) && h->waits[i].whole != whole)
		i++;
	return i;
}

static struct wait_place remember(struct habits *h, struct known_wait wait)
{
	memmove(h->waits + 1, h->waits, index_of(h, wait.whole) * sizeof wait);
	h->waits[0] = wait;
	return wait.place;
}

static uint64_t balance_of(const struct schedule *s)
{
	return s->waits + s->preemptions - s->turns;
}

/* The kernel tells nothing of a thread that has been woken and has no CPU yet. But its stack is
 * still that of the wait, so it unwinds as before from the registers of the right known wait. From
 * those of any other it does not, as a later call has overwritten a return address. A page fault is
 * no call, so there the word under the stack must be the same too. */
static struct wait_place find_woken(struct inspector *s, struct look *look)
{
	struct habits *h = look->habits;
	for (size_t i = 0; i < COUNT_OF(h->waits) && h->waits[i].whole; i++) {
		const struct known_wait *known = &h->waits[i];
		uint64_t below_sp;
		size_t copied = inspector_copy(s, look->tid, known->at.sp, &below_sp);
		if (copied && (known->at.call != NO_CALL || below_sp == known->below_sp) &&
		    inspector_unwind(s, look, &known->at, copied) == known->whole)
			return remember(h, *known);
	}
	return (struct wait_place){0};
}

/* ---- A thread that is blocked ---- */

/* The text is "running", or "CALL ARGUMENT... SP PC". */
static bool parse_blocked(const char *text, struct blocked *b)
{
	char *at;
	long call = strtol(text, &at, 10);
	uint64_t words[8] = {0};
	size_t n = 0;
	while (*at == ' ' && n < COUNT_OF(words))
		words[n++] = strtoull(at, &at, 16);
	if (n < 2 || !words[n - 1])
		return false;
	*b = (struct blocked){call, {words[0], words[1], words[2]}, words[n - 2], words[n - 1]};
	return true;
}

/* Yama writes each refusal to the kernel's log, so a thread that is hidden from us is asked about
 * ever more seldom: when the looks since the first refusal are a power of two. */
static bool read_blocked(struct look *look, char *text, size_t size)
{
	uint64_t *refusals = &look->habits->refusals;
	bool asks = !(*refusals & (*refusals - 1));
	errno = EPERM;
	bool told = asks && proc_reread(look->files.syscall, text, size);
	*refusals = !told && errno == EPERM ? *refusals + 1 : 0;
	return told;
}

enum capture { IS_RUNNING, IS_HIDDEN, UNREADABLE, MOVED, CAPTURED };

/* Finds where a thread is blocked, and unwinds its stack. If the thread ran during the copy, that
 * stack is believed only if it has been seen before. A wait so brief usually comes again at once,
 * so it tries again. */
static enum capture capture(struct inspector *s, struct look *look, struct known_wait *found)
{
	enum capture result = IS_RUNNING;
	for (int try = 0; try < MOST_TRIES; try++) {
		char text[256];
		struct blocked b;
		if (!read_blocked(look, text, sizeof text))
			return IS_HIDDEN;
		bool wanted =
			parse_blocked(text, &b) &&
			(result == IS_RUNNING || (b.pc == found->at.pc && b.sp == found->at.sp));
		if (!wanted && result == IS_RUNNING && !look->insists)
			break;
		size_t copied = wanted ? inspector_copy(s, look->tid, b.sp, &found->below_sp) : 0;
		struct schedule now = look->schedule;
		if (!proc_read_schedule(look->files.schedule, &now))
			return IS_RUNNING;
		uint64_t now_ns = monotonic_ns();
		bool moved = now.turns != look->schedule.turns;
		if (wanted) {
			stack_id last_try = found->whole;
			found->at = b;
			found->whole = copied ? inspector_unwind(s, look, &b, copied) : 0;
			result = UNREADABLE;
			const struct known_wait *known =
				&look->habits->waits[index_of(look->habits, found->whole)];
			/* The earlier reading stays, so that the next look knows that it moved. */
			if (copied && moved &&
			    (found->whole == last_try || found->whole == known->whole))
				return MOVED;
		}
		look->schedule = now;
		look->time_ns = now_ns;
		if (wanted && !moved)
			return copied ? CAPTURED : UNREADABLE;
	}
	return result;
}

struct wait_place look_for_wait(struct inspector *s, struct look *look)
{
	struct known_wait found = {0};
	struct schedule old = look->schedule, *now = &look->schedule, after;
	enum capture result = capture(s, look, &found);
	int cause = look->files.syscall < 0 ? look->files.refusal : errno;
	proc_read_switches(look->files.status, now);
	bool is_off_cpu = balance_of(now) == look->habits->balance;
	if (result == IS_HIDDEN)
		return hidden_place(s, look->tid, cause);
	if (result == IS_RUNNING)
		return is_off_cpu && schedule_last_waited(&old, now, look->last_waited)
			       ? find_woken(s, look)
			       : (struct wait_place){0};
	if (result == CAPTURED && !is_off_cpu && proc_read_schedule(look->files.schedule, &after) &&
	    after.turns == now->turns)
		look->habits->balance = balance_of(now);
	const char *state = kind_of_wait(look->tid, found.at.call, found.at.arguments);
	if (result == UNREADABLE)
		return unknown_place(s, state);
	found.place = inspector_place(s, look, found.whole, state);
	return remember(look->habits, found);
}
