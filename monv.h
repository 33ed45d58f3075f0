/* The versioned mon.out on disk, shared by prof, prof-record and libprof.
 *
 * doc/mon-out.md specifies every byte. Writers store these structures as they are, in their own
 * byte order; readers use them only for sizes and go through a cursor. Every offset inside an
 * object counts from that object's first byte, and a link of 0 ends a chain. */
#ifndef MONV_H
#define MONV_H

#include <stdint.h>

#define PROF_MAGIC 0x50524F46U
#define PROF_MAJOR_VERSION 1
#define PROF_MINOR_VERSION 0

#define PROF_BUFFER_T 1U
#define PROF_CALLGRAPH_T 2U
#define PROF_MODULES_T 3U
#define PROF_DUMMY_T 0xFFFFFFFFU

#define PROF_OBJECT_VER 1
#define PROF_BUFFER_SIZE 131072 /* the most pcs that a writer puts in one buffer */
#define NS_PER_SECOND 1000000000ULL
#define PROF_TICK_NS 10000000U /* one sample, in a file that does not say */

typedef struct {
	uint32_t magic;
	uint16_t major, minor;
	uint64_t size;
} ProfHeader;

typedef struct {
	uint32_t type, version;
	uint64_t size;
} ProfObject;

typedef struct {
	ProfObject object;
	uint64_t pcs, count;
} ProfBuffer;

typedef struct {
	ProfObject object;
	uint64_t functions;
} ProfCallGraph;

typedef struct {
	uint64_t next_to, next_from, frompc, topc, count, next_hash;
} ProfFunction;

typedef struct {
	ProfObject object;
	uint64_t modules;
} ProfModuleList;

typedef struct {
	uint64_t next, path, start, end;
} ProfModule;

/* Our extensions: dummy objects that open with this magic. Strings end in NUL, and an object is
 * padded with zeros to a multiple of 8 bytes. A reader ignores bytes after the fields it knows. */
#define PROF_EXT_MAGIC "prof.ext"
#define PROF_EXT_VER 1
/* Of PROF_EXT_NAMES: a third string, the function's own source file. */
#define PROF_SOURCED_VER 2
#define PROF_PACKED_VER 2 /* of PROF_EXT_WEIGHTS: tallies of ticks, in variable-length numbers */
/* The path of a module-list entry, in a recording whose samples are all in extensions. */
#define PROF_LONG_RECORDING "[a long recording: only prof's native rules can see its samples]"

typedef struct {
	ProfObject object;
	char magic[8];
	uint32_t kind, version;
} ProfExtension;

enum {
	PROF_EXT_INFO = 1, /* ProfInfo, then strings: unit, clock, command */
	PROF_EXT_MODULE,   /* ProfModuleInfo, strings: path, gap name; then each ProfSymbol */
	PROF_EXT_NAMES,    /* u64 count, string: module; each: ProfName, strings: name, file */
	PROF_EXT_CONTEXT,  /* ProfContext, strings: state, process name, thread name, program */
	PROF_EXT_STACKS,   /* u64 count; each ProfFrame */
	PROF_EXT_CALLERS,  /* u64 count; a u32 frame number for each pc of the next buffer */
	PROF_EXT_WEIGHTS,  /* u64 count; each ProfWeight */
	PROF_EXT_USAGE,    /* ProfUsage, string: name */
	PROF_EXT_NOTE,     /* string: a warning from the time of recording */
	PROF_EXT_END,      /* nothing: without it the file was cut short */
	PROF_EXT_FACTS,    /* u64 count; a u64 for each PROF_FACT_* */
	PROF_EXT_CODE,     /* u64 count; each: u64 fingerprint, string: function */
	PROF_EXT_DIRECT,   /* u64 count; each: strings: caller, callee */
	PROF_EXT_COUNTED,  /* which functions of a module were patched, and which could not be */
	PROF_EXT_WAITS,    /* as PROF_EXT_WEIGHTS, for time off the CPU */
	PROF_EXT_SHARED, /* u64 start of a module, count; each: u64 value, string: a folded function
			  */
	PROF_EXT_WITHHELD, /* u64 start of a module, count; each: u64 value of a function, or none
			    */
	PROF_EXT_AXIS,     /* ProfAxis; for each slice of time, LEB128: ns recorded, ns busy */
	PROF_EXT_SLICES,   /* one measure's costs by slice of time, deflated */
	PROF_EXT_HEAP, /* u64 PROF_HEAP_*, count; each, LEB128: a frame, a cost and its errors */
};

#define PROF_NONE UINT64_MAX /* a number that is not known */

/* A pid or tid that a later task of the same recording has again is stored with the number of its
 * earlier lives, so that the two are kept apart. */
static inline uint64_t prof_task_key(uint64_t id, uint32_t life)
{
	return life ? 1ULL << 62 | (uint64_t)(life & 0x3FFFFFFF) << 32 | id : id;
}

static inline uint64_t prof_task_id(uint64_t key)
{
	return key >> 62 == 1 ? (uint32_t)key : key;
}

enum {
	PROF_HAS_STACKS = 1,
	PROF_HAS_TRACE = 2,
	PROF_HAS_ACCESSES = 4,
	PROF_WAS_PAUSED = 8,
	PROF_HAS_ALL_CALLS = 16, /* as if every module had PROF_MODULE_ALL_CALLS */
	PROF_HAS_WAITS = 32,
	PROF_IS_PART = 64,       /* of a profile, whose usage records cover more */
	PROF_MISSED_HOOKS = 128, /* the program has call hooks that the recorder could not reach */
	PROF_HAS_HEAP = 1 << 10,
	PROF_HAS_HELD = 1 << 12,    /* the heap's peak, and what stays live */
	PROF_MISSED_HEAP = 1 << 11, /* some allocations were not seen, and a note says why */
	PROF_LACKS_CLOCK = 1 << 15, /* some run took no samples, so no function's time is known */
	PROF_COMMAND_CHOSEN =
		1 << 16, /* the command has arguments only if the user asked for them */
};

/* What a cost of PROF_EXT_HEAP measures. */
enum {
	PROF_HEAP_BYTES,
	PROF_HEAP_COUNT,
	PROF_HEAP_PEAK,
	PROF_HEAP_LIVE,
	PROF_HEAP_LIVE_COUNT,
	PROF_HEAP_SLICES /* no costs: the live bytes of each slice of time */
};

/* What a recording could not keep, by kind. */
enum { PROF_LOST_SAMPLES, PROF_LOST_CALLS, PROF_CUT_STACKS, PROF_FAILED_STACKS, PROF_LOSSES };

/* Numbers about the whole profile; PROF_NONE where unknown. */
enum {
	PROF_FACT_STACKLESS, /* the weight that came from inputs without stacks */
	PROF_FACT_END,       /* the command's exit status, or one of the below */
	PROF_FACT_PAIR, /* the same, but for bit 0, in two runs that shared their time and CPUs */
	PROF_FACT_SIZE, /* which of the sizes of --sizes the run had; 0 in a sum of such runs */
	PROF_FACTS
};

enum { PROF_MIN_SIZES = 3, PROF_MAX_SIZES = 64 }; /* in one directory of runs */

enum { PROF_END_SIGNAL = 256 /* plus its number */, PROF_END_UNFINISHED = 512 };

typedef struct {
	uint64_t period; /* the weight of one pc in a standard buffer */
	uint64_t scale;  /* the weight of one unit: 1000000000 for nanoseconds */
	uint64_t flags;  /* PROF_HAS_*, PROF_WAS_PAUSED */
	uint64_t lost[PROF_LOSSES];
} ProfInfo;

enum {
	PROF_MODULE_PROGRAM = 1,
	PROF_MODULE_FILELESS = 2,
	PROF_MODULE_ALL_CALLS = 4,
	/* With FILELESS: its file was not found, but may yet be. Its addresses are file offsets,
	 * from that of its code; or link-time. */
	PROF_MODULE_OFFSETS = 8,
	PROF_MODULE_LINKED = 16,
	PROF_MODULE_SPARE_NAMES = 32, /* its symbols are for use only once its file is gone */
};
enum { PROF_BUILD_ID_MAX = 64 };

typedef struct {
	uint64_t start, end; /* run-time */
	uint64_t origin;     /* the link-time address of start */
	uint64_t file_size, mtime_ns;
	uint64_t symbols;
	uint32_t flags, build_id_size;
	uint8_t build_id[PROF_BUILD_ID_MAX];
} ProfModuleInfo;

/* Followed by strings: name, source file. */
typedef struct {
	uint64_t value, size, flags;
} ProfSymbol;

enum { PROF_SYMBOL_LOCAL = 1, PROF_SYMBOL_PLT = 2 };

typedef struct {
	uint64_t pc, line;
} ProfName;

typedef struct {
	uint64_t pid, tid, cpu;
} ProfContext;

/* Frames are numbered from 1 through the file; a caller is 0 or an earlier frame. */
typedef struct {
	uint64_t caller, pc;
} ProfFrame;

typedef struct {
	ProfFrame frame;
	uint64_t weight, samples, instructions, loads, stores;
} ProfWeight;

typedef struct {
	uint64_t period_unix_ns; /* when a period of --every began; 0 for a whole run */
	uint64_t width_ns, end_ns, slices;
} ProfAxis;

/* The parts of PROF_EXT_SLICES, each deflated by itself. All but the last have a number for each
 * place. */
enum prof_slice_column {
	PROF_SLICE_CALLERS,
	PROF_SLICE_PCS,
	PROF_SLICE_CONTEXTS,
	PROF_SLICE_ELAPSED,
	PROF_SLICE_COUNTS,
	PROF_SLICE_SERIES,
	PROF_SLICE_COLUMNS
};

/* A place's elapsed time is stored in these parts of its CPU time. */
enum { PROF_ELAPSED_PARTS = 1024 };

enum {
	PROF_WALL_NS,
	PROF_USER_NS,
	PROF_SYSTEM_NS,
	PROF_MINOR_FAULTS,
	PROF_MAJOR_FAULTS,
	PROF_INPUT_BLOCKS,
	PROF_OUTPUT_BLOCKS,
	PROF_VOLUNTARY_SWITCHES,
	PROF_INVOLUNTARY_SWITCHES,
	PROF_PEAK_KB,
	PROF_SLEEP_NS,
	PROF_USAGE_FIELDS
};

typedef struct {
	uint64_t pid; /* PROF_NONE: a whole run, all its processes included */
	uint64_t value[PROF_USAGE_FIELDS];
} ProfUsage;

#endif
