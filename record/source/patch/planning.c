/* Planning a large module takes a second, and meanwhile samples must be taken and time kept. So
 * modules are planned by a few threads, each module from a catalog of its own. */
#include <malloc.h>
#include <sys/eventfd.h>

#include "record/process/cpus.h"
#include "record/source/patch/patch.h"
#include "util/forks.h"

struct planning {
	_Atomic bool done;
	char *path, *file;
	struct identity identity;
	struct counting choice;
	regex_t any_module;
	struct planned result;
};

/* Only the code must be within reach of a jump; data may go on for gigabytes. */
static bool is_too_large(const struct layout *l)
{
	for (const struct segment *s = l->segments; s < l->segments + l->nsegments; s++)
		if (s->executable && (s->addr >= MAX_PATCHED_ADDRESS ||
				      s->file_size >= MAX_PATCHED_ADDRESS - s->addr))
			return true;
	return false;
}

static struct planned plan_module(struct module *m, const struct planning *p,
				  struct outlines *known)
{
	struct elffile f = {0};
	struct planned result = {0};
	module_move(m, p->file);
	if (!m->file || !identity_fits(&p->identity, &m->layout.identity) || !module_open(m, &f))
		result.refusal = "its file is gone or has changed";
	else if (is_too_large(&m->layout))
		result.refusal = "its code is too large";
	else if (!(result.refusal = refusal_of(&f)))
		result = (struct planned){patch_get(m, &f, &p->choice, known), NULL,
					  f.file.stat.st_uid, is_loader(&f)};
	elffile_close(&f);
	return result;
}

static void plan(const struct planners *all, struct planning *p, struct outlines *known)
{
	static const struct places places = {.offline = true};
	struct error ignored = {0};
	struct profile *own = profile_create(&native_dialect, &places, DETAIL_TASKS, &ignored);
	p->result = plan_module(module_get(&own->catalog, p->path, &p->identity), p, known);
	profile_destroy(own);
	p->done = true;
	eventfd_write(all->done_fd, 1);
}

/* Waits for a module to plan; NULL once the planners are dismissed. The largest is taken first, so
 * that no thread is left with a long job at the end. */
static struct planning *take_largest(struct planners *all)
{
	pthread_mutex_lock(&all->lock);
	while (!all->dismissed && !all->waiting.n)
		pthread_cond_wait(&all->changed, &all->lock);
	struct planning **largest = NULL;
	vec_each (p, all->waiting)
		if (!largest || (*p)->identity.file_size > (*largest)->identity.file_size)
			largest = p;
	struct planning *taken = largest ? *largest : NULL;
	if (largest)
		*largest = all->waiting.at[--all->waiting.n];
	pthread_mutex_unlock(&all->lock);
	return taken;
}

static void *work(void *planners)
{
	struct outlines *known = outlines_create();
	for (struct planning *p; (p = take_largest(planners));)
		plan(planners, p, known);
	outlines_destroy(known);
	return NULL;
}

/* Even with one CPU there are two threads, so that a small module need not wait for a large one. */
static void add_thread(struct planners *all)
{
	cpu_mask cpus = {0};
	affinity_of(0, &cpus);
	if (all->nthreads >= (size_t)MIN(MAX(count_cpus(&cpus), 2), MAX_PLANNERS))
		return;
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1); /* each further arena takes 64 MB of address space */
#endif
	all->nthreads += pthread_create(&all->threads[all->nthreads], NULL, work, all) == 0;
}

void planners_begin(struct planners *all, int done_fd)
{
	*all = (struct planners){done_fd, .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER};
}

void planners_dismiss(struct planners *all)
{
	pthread_mutex_lock(&all->lock);
	free(all->waiting.at);
	memset(&all->waiting, 0, sizeof all->waiting);
	all->dismissed = true;
	pthread_cond_broadcast(&all->changed);
	pthread_mutex_unlock(&all->lock);
	while (all->nthreads)
		pthread_join(all->threads[--all->nthreads], NULL);
	all->dismissed = false;
}

struct planning *planning_start(struct planners *all, const struct module *m,
				const struct counting *choice)
{
	struct planning *p = mem_zero(1, sizeof *p);
	*p = (struct planning){.path = mem_printf("%s", m->path),
			       .file = mem_printf("%s", m->file ? m->file : ""),
			       .identity = m->layout.identity,
			       .choice = *choice};
	/* regexec locks its pattern, and the saver, which may be forked at any moment, needs the
	 * patterns for modules. So the thread is given only whether they chose this module. */
	regcomp(&p->any_module, "^", REG_NOSUB);
	p->choice.modules = NULL;
	p->choice.not_modules = is_chosen_module(choice, m) ? NULL : &p->any_module;
	forks_hold();
	if (all->unfinished++ >= all->nthreads)
		add_thread(all);
	if (!all->nthreads) {
		struct outlines *known = outlines_create();
		plan(all, p, known);
		outlines_destroy(known);
		return p;
	}
	pthread_mutex_lock(&all->lock);
	vec_push(all->waiting, p);
	pthread_cond_signal(&all->changed);
	pthread_mutex_unlock(&all->lock);
	return p;
}

bool planning_is_done(const struct planning *p)
{
	return p->done;
}

struct planned planning_finish(struct planners *all, struct planning *p)
{
	if (!--all->unfinished)
		planners_dismiss(all);
	forks_release();
	struct planned result = p->result;
	regfree(&p->any_module);
	free_all(p->path, p->file, p);
	return result;
}
