/* What the hooks in assembler must agree on with count.c, which checks it. */
#ifndef RECORD_LIB_HOOK_H
#define RECORD_LIB_HOOK_H

/* A counter's bucket is ((to * HASH_TO + from) * HASH_MIX >> 32) & mask. */
#define HASH_TO 0x2545F491
#define HASH_MIX 0x61C88647

#define INDEX_MASK 0
#define INDEX_BUCKETS 24
#define COUNTER_TO 0
#define COUNTER_FROM 8
#define COUNTER_COUNT 16
#define COUNTER_NEXT 24

#endif
