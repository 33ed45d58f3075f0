/* Working under a low ulimit -s, which the user may have set for the profiled program's sake. */
#ifndef UTIL_STACK_H
#define UTIL_STACK_H

/* Returns what run returns. It, and the threads that it starts, get stacks that are large enough
 * whatever the limit is. The limit stays as it was, for any command that is started. */
int with_ample_stack(int (*run)(int argc, char **argv), int argc, char **argv);

#endif
