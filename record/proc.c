/* Reading /proc, whose files are specified in proc(5). */
#include "record/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "util/map.h"
#include "util/progress.h"
#include "util/text.h"

bool proc_status(pid_t pid, struct proc_status *status)
{
	char text[256];
	snprintf(text, sizeof text, "/proc/%d/stat", pid);
	int fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	ssize_t n = read(fd, text, sizeof text - 1);
	close(fd);
	text[MAX(n, 0)] = '\0';
	/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
	const char *name = strchr(text, '('), *after = strrchr(text, ')');
	if (!name || !after || strlen(after) < 5)
		return false;
	snprintf(status->name, sizeof status->name, "%.*s", (int)(after - name - 1), name + 1);
	status->state = after[2];
	status->parent = (pid_t)strtol(after + 4, NULL, 10);
	return true;
}

bool proc_descends_from(pid_t pid, pid_t ancestor)
{
	for (struct proc_status s; pid != ancestor; pid = s.parent)
		if (pid <= 1 || !proc_status(pid, &s))
			return false;
	return true;
}

static void add_numbered_entries(const char *directory, pid_list *list)
{
	DIR *d = opendir(directory);
	if (!d)
		return;
	for (struct dirent *entry; (entry = readdir(d));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
		if (number > 0)
			vec_push(*list, number);
	}
	closedir(d);
}

void proc_add_threads(pid_t pid, pid_list *list)
{
	char path[48];
	snprintf(path, sizeof path, "/proc/%d/task", pid);
	add_numbered_entries(path, list);
}

void proc_add_descendants(pid_list *list)
{
	pid_list all = {0};
	add_numbered_entries("/proc", &all);
	pid_t *parents = mem_zero(all.n, sizeof *parents);
	struct proc_status status;
	for (size_t i = 0; i < all.n; i++)
		parents[i] = proc_status(all.at[i], &status) ? status.parent : 0;

	struct map listed = {0};
	vec_each (pid, *list)
		*map_slot(&listed, (uint64_t)*pid, 0) = 1;
	/* Children mostly come after their parents, so few rounds are needed. */
	for (size_t before = 0; before != list->n;) {
		before = list->n;
		for (size_t i = 0; i < all.n; i++)
			if (map_get(&listed, (uint64_t)parents[i], 0) &&
			    !(*map_slot(&listed, (uint64_t)all.at[i], 0))++)
				vec_push(*list, all.at[i]);
	}
	map_destroy(&listed);
	free(parents);
	free(all.at);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE   PATH" */
static void add_line(struct proc_maps *maps, char *at)
{
	struct proc_code code = {.start = strtoull(at, &at, 16)};
	code.end = strtoull(at + 1, &at, 16);
	if (strlen(at) < 6 || at[3] != 'x')
		return;
	code.file_off = strtoull(at + 6, &at, 16);
	for (int field = 0; field < 2; field++) {
		at += strspn(at, " ");
		at += strcspn(at, " \n");
	}
	at += strspn(at, " ");
	code.path = arena_text(&maps->arena, at, strcspn(at, "\n"));
	code.deleted = ends_with(code.path, " (deleted)");
	vec_push(maps->code, code);
}

bool proc_maps_read(pid_t pid, struct proc_maps *maps)
{
	char path[48], *line = NULL;
	snprintf(path, sizeof path, "/proc/%d/maps", pid);
	FILE *f = fopen(path, "re");
	if (!f)
		return false;
	for (size_t room = 0; getline(&line, &room, f) > 0;)
		add_line(maps, line);
	free(line);
	fclose(f);
	return maps->code.n;
}

static int compare_with_code(const void *key, const void *item)
{
	uint64_t addr = *(const uint64_t *)key;
	const struct proc_code *code = item;
	return addr < code->start ? -1 : addr >= code->end;
}

const struct proc_code *proc_maps_find(const struct proc_maps *maps, uint64_t addr)
{
	return maps->code.n ? bsearch(&addr, maps->code.at, maps->code.n, sizeof *maps->code.at,
				      compare_with_code)
			    : NULL;
}

void proc_maps_destroy(struct proc_maps *maps)
{
	free(maps->code.at);
	arena_destroy(&maps->arena);
	*maps = (struct proc_maps){0};
}

uint64_t next_look_ns(uint64_t began_ns, uint64_t least_ns)
{
	uint64_t now_ns = monotonic_ns();
	return now_ns + MAX(least_ns, (now_ns - began_ns) * 100);
}
