// Threads that fork, throw and load a plug-in, all at once. It prints a line with a checksum after
// each round, so that any prefix of its output can be compared. Built with -DPLUGIN, the plug-in.
#ifdef PLUGIN

extern "C" unsigned long plugin_work(unsigned long x)
{
	for (int i = 0; i < 200000; i++)
		x = x * 6364136223846793005UL + 1;
	return x;
}

#else

#include <cstdio>
#include <dlfcn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static __attribute__((noinline)) unsigned long thrower(unsigned long x, int depth)
{
	if (!depth)
		throw static_cast<unsigned long>(x);
	return thrower(x * 3 + 1, depth - 1) + 1;
}

static void throws(unsigned long *sum)
{
	for (int i = 0; i < 200; i++) {
		try {
			thrower(*sum, 10);
		} catch (unsigned long x) {
			*sum = x;
		}
	}
}

static void loads(unsigned long *sum)
{
	for (int i = 0; i < 5; i++) {
		void *plugin = dlopen("./plugin.so", RTLD_NOW);
		*sum = reinterpret_cast<unsigned long (*)(unsigned long)>(
			dlsym(plugin, "plugin_work"))(*sum);
		dlclose(plugin);
	}
}

static __attribute__((noinline)) int in_child(unsigned long x)
{
	for (int i = 0; i < 200000; i++)
		x = x * 5 + (x >> 7);
	return static_cast<int>(x % 100);
}

static void forks(unsigned long *sum)
{
	for (int i = 0; i < 3; i++) {
		int status = 0;
		pid_t child = fork();
		if (!child)
			_exit(in_child(*sum));
		waitpid(child, &status, 0);
		*sum += status + 1;
	}
}

int main()
{
	unsigned long sums[] = {1, 2, 3};
	for (int round = 0; round < 150; round++) {
		std::thread threads[] = {std::thread(throws, sums), std::thread(loads, sums + 1),
					 std::thread(forks, sums + 2)};
		for (std::thread &thread : threads)
			thread.join();
		dprintf(1, "%d %lx\n", round, sums[0] ^ sums[1] ^ sums[2]);
	}
}

#endif
