/* The layouts that the BPF programs and the loader share. Those of a single VM are in abi/. */
#pragma once

#include "bpf/unwind_abi.h"

#define MAX_DEPTH 4096 /* frames in one captured stack */
#define CODE_PARTS 8
#define MAX_PART_BYTES (256 << 10)
#define PIECE_BYTES 4096

/* Fixed before loading, so the verifier drops the code that they rule out. */
struct settings {
	__u32 depth;
	__u32 work_slots, thread_slots, function_slots;
	__u32 process_slots; /* 1, or MAX_PROCESS_SLOTS for a sampler that serves many processes */
	__u32 locals;	     /* entries of a THREAD_LOCAL */
	__u32 map_entries, ring_bytes, unwind_rows;
	struct unwind_row jit_frame; /* the interpreter's, if a JIT's code runs in it */
	__u8 governed;		     /* BPF times its own runs */
	__u8 live_tail_call;	     /* see keep_the_task_stack() */
	__u8 by_function, by_place, pairs, paths, native, trace, recent, threads, empty_stacks;
};

/* Events that are in no row. */
enum loss {
	LOSS_MAP_FULL,
	LOSS_RING_FULL,
	LOSS_READ_FAILED, /* the target's memory could not be read, or made no sense */
	LOSS_BUSY,
	LOSS_THREAD_LIMIT,
	LOSS_BATCH_MISSED,
	LOSS_KINDS,
};

/* Events with a part missing, or left out by design. */
enum cut {
	CUT_DEPTH,
	CUT_FUNCTION_LIMIT,
	CUT_PATH_LIMIT,
	CUT_NO_GUEST_FRAME,  /* a sample of a thread that was running no guest code */
	CUT_INCIDENTAL_EXIT, /* JIT code was left for a cause that the VM counts as no side exit */
	CUT_CAPTURE_MISSED,  /* it is counted, but not kept for --last */
	CUT_WALK_FAILED,
	CUT_TICK_SKIPPED, /* to stay under the budget; the samples that were taken stand for it */
	CUT_KINDS,
};

struct omissions {
	__u64 losses[LOSS_KINDS], cuts[CUT_KINDS];
};

#define SHARE_BITS 20

/* How a sampler's ticks become samples. */
struct pace {
	/* Written by the loader. */
	__u64 sample_ns; /* the CPU time that one sample stands for */
	__u64 period_ns; /* of the clocks that count; a thread's second clock has one more */
	__u32 round;	 /* grows when the clocks are replaced */
	__u32 tick_ns;	 /* what a tick costs outside BPF */
	__u64 share;	 /* of the time that samples may take, in units of 2^-SHARE_BITS */
	__s64 least_debt_ns;
	/* Written by BPF. */
	__s64 debt_ns; /* what samples have taken beyond that share */
	__u64 ticked_ns, last_tick, spent_ns;
};

/* A clock names its process's slot by its period, so a tick needs no table of PIDs: the lowest bit
 * tells a thread's two clocks apart, and the slot's number comes next. */
#define MAX_PROCESS_SLOTS 1024
#define PERIOD_STEP_NS (2ULL * MAX_PROCESS_SLOTS)
#define SLOT_OF_PERIOD(period_ns) ((period_ns) / 2 % MAX_PROCESS_SLOTS)

/* Generations go in steps that keep the slot's number, and go on when the slot changes hands. So
 * whatever is keyed by one is of a single process. */
#define SLOT_OF_GENERATION(generation) ((generation) % MAX_PROCESS_SLOTS)

/* What the programs know of one process. The loader writes what comes before `pace`. */
struct process_slot {
	__u64 bias; /* of the plan's module; valid once `bound` is set */
	struct {
		__u64 device, inode;
	} pid_namespace;
	__u32 bound, generation;
	struct pace pace;
	struct omissions omissions;
};

/* Mapped into the loader, which reads and writes it while the programs run. */
struct shared {
	/* Written by the loader. */
	__u64 allowance_ns;	    /* when spent_ns passes this, BPF wakes the governor */
	__u64 opened_at, closed_at; /* the window's edges, in the unit of the events' times */
	__u32 window;		    /* 0 while closed: hits are then charged, but not counted */
	__u32 first_region;	    /* of the list that is in use */
	__u32 trap_ns, step_ns;	    /* the cost of a hit, and what a single-stepped one adds */
	/* Written by BPF. */
	__u32 functions; /* dense ids given out */
	__u64 spent_ns;
	__u64 longest_search; /* how far from its first choice a thread has had to take a slot */
	__u64 entries;	      /* ever put in the counts map */
	struct process_slot process; /* unless there are many */
};

/* A probe's cookie: its link-time address, whether it is single-stepped, and the plan's value. */
#define COOKIE_ADDRESS_SHIFT 24
#define COOKIE_STEPPED (1 << 23)

/* An opcode or a reason: 0 for none, LABEL(n) for number n of the plan's table, or the id of a
 * code object, whose name is then the label. */
#define LABEL(number) ((__u64)(number) + 1)
#define CODE_ID_BIT (1ULL << 63)

struct count_key {
	__u64 op;
	__u64 detail;	/* exits: the reason; ops --pairs: the next opcode; stacks: the tier */
	__u64 where;	/* ops: a code id, or 0; exits and stacks: set by tally_stack() */
	__u64 place;	/* exits: an address in the compiled code, or 0; ops: see OP_PLACE */
	__u64 operands; /* exits: the id of a code object that describes them, or 0 */
	__u32 generation;
	__u32 tid; /* with settings.threads */
};

/* With settings.by_place: a frame's offset, and its instruction's as the VM's listing has it. */
#define OP_PLACE(offset, instruction) ((__u64)(instruction) << 32 | (__u32)(offset))
#define NO_INSTRUCTION 0xffffffffU

/* What ran a sample's innermost guest frame. A VM that has no JIT on tells only the last. */
enum tier {
	TIER_UNKNOWN,
	TIER_INTERPRETED,
	TIER_COMPILED,
	TIER_BUILTIN, /* a function of the VM's that has no frame */
};

/* What the VM does for itself. */
enum own_work {
	WORK_NONE,
	WORK_GC,
	WORK_JIT,
};

/* The offsets of frames whose `code` is no id. */
#define FRAME_NATIVE 0xffffffffU    /* it is an address; 0 where frames may be missing */
#define FRAME_GENERATED 0xfffffffeU /* an address in code that no file describes */
#define FRAME_BOUNDARY 0xfffffffdU  /* the frames before ran in one call of the interpreter */
#define FRAME_OWN_WORK 0xfffffffcU  /* it is an enum own_work */

/* A code object that has the last of these parts describes operands. The first parts are the names
 * of those whose kind is 0; any other kind is a place in the plan's `types`. */
#define MAX_OPERANDS 3
#define OPERAND_PART_MEMBER MAX_OPERANDS
#define OPERAND_PART_FACTS (CODE_PARTS - 1)

struct operand_facts {
	__u8 count, kinds[MAX_OPERANDS];
};

struct raw_frame {
	__u64 code;
	__u32 offset;
} __attribute__((packed, aligned(4)));

/* What goes through the ring buffer. */
enum record_kind {
	RECORD_WAKE, /* nothing more: someone is to look at the maps */
	RECORD_PIECE,
	RECORD_CODE,
	RECORD_FUNCTION,
	RECORD_STACK,
	RECORD_NAMES,
	RECORD_EVENTS,
	RECORD_CAPTURE,
};

/* How every record starts. Those with a kind of 32 bits are of slot 0. */
struct record_head {
	__u16 kind, slot;
};

/* Some bytes of one part of a code object. */
struct piece_record {
	__u16 kind, slot;
	__u32 part;
	__u64 id;
	__u64 address; /* if not 0, BPF could not read there and the loader tries */
	__u32 offset, size;
	__u8 bytes[PIECE_BYTES];
};

/* RECORD_CODE: all pieces have been sent. RECORD_FUNCTION: `number` is its dense id in `calls`. */
struct code_record {
	__u16 kind, slot;
	__u32 number;
	__u64 id;
};

enum stack_end {
	STACK_WHOLE,
	STACK_CUT,    /* at settings.depth */
	STACK_FAILED, /* the frames further out could not be read */
};

struct stack_record {
	__u16 kind, slot;
	__u32 depth;
	__u32 end, generation;
	__u64 hash, time_ns;
	struct raw_frame frames[MAX_DEPTH]; /* innermost first */
};

/* One side exit or sample, for --last. */
struct capture_record {
	__u16 kind, slot;
	__u32 tid;
	__u64 time_ns;
	struct count_key key;
};

/* The head of each scratch slot, which the loader sums. */
struct work_totals {
	__u64 hits, spent_ns;
	__u64 busy; /* a hit has the slot */
};

/* One step of a thread, as the SDK writes it (docs/sdk.md). */
struct event {
	__u64 time;
	__u32 level;
	__u32 what; /* kind in bits 0 to 3, argument count in 4 to 11, function in 12 to 31 */
};

enum event_kind {
	EVENT_ENTER,
	EVENT_LEAVE,
	EVENT_REENTER, /* a frame of a coroutine that goes on: not a call */
	EVENT_RESUME,
	EVENT_YIELD,
	EVENT_CLOCK,  /* the time since the last event was the probes' own */
	EVENT_THREAD, /* a thread starts or ends: no frame is open */
	EVENT_SIDE_EXIT,
	EVENT_OP,
	EVENT_TEXT,
};

#define EVENT_KIND(what) ((what)&0xf)
#define EVENT_ARGC(what) ((what) >> 4 & 0xff)
#define EVENT_FUNCTION(what) ((what) >> 12)
#define ARGC_UNKNOWN 0xff
#define ARGC_RESUMED 0x100    /* with the count, for frame_enter(): a generator goes on */
#define NO_OFFSET 0xffffffffU /* as the level of an EVENT_OP */
#define BATCH_EVENTS 1024

/* RECORD_EVENTS: some events of one thread follow. In those that enter or leave frames, `level` has
 * become the depth after the event, and a leave names the outermost function that it left. */
struct events_head {
	__u32 kind, slot;
	__u32 tid, window;
	__u16 depth;  /* before the first event */
	__u16 kept;   /* the frames that have stayed open since the thread's last record */
	__u32 missed; /* 1 if BPF itself did not see some events before these */
	__u64 lost;   /* steps since the last record, for which the ring had no room */
};

/* Times are in the unit of the events'. Function 0 stands for those past the limit. */
struct function_stats {
	__u64 count, self, total;
};

struct path_stats {
	__u64 parent; /* the key of the caller's path, or 0 */
	__u64 count, self;
	__u32 function, unused;
};

/* One open frame of a thread. */
struct shadow_frame {
	__u64 start; /* on the thread's clock */
	__u64 path;
	__u32 level;
	__u32 function; /* with the flags below */
};

#define SHADOW_FUNCTION 0xfffff
#define SHADOW_OUTERMOST \
	(1 << 20) /* its function is not open further out, so its time is total time */
#define SHADOW_LISTED (1 << 21) /* it holds its function's place in `open` */
#define SHADOW_BARRIER \
	(1 << 22) /* no frame, but the start of a coroutine; `level` is the old base */
#define SHADOW_NO_PATH (1 << 23) /* the map was full, so `path` is its caller's */
#define OPEN_SLOTS 1024

struct thread_state {
	__u64 owner;	/* the thread's id where slots are handed out by BPF; the SDK's lock */
	__u64 consumed; /* SDK: events of the thread's buffer that have been seen */
	__u64 last_time;
	__u64 clock;   /* the thread's time without the probes' own */
	__u64 outside; /* the part of it in frames that were entered before tracing began */
	__u32 window;
	__u32 depth, base;	/* the running coroutine's frames start at `base` */
	__u32 excess;		/* frames past the depth limit, for VMs that give no levels */
	__u32 tid, kept;	/* trace: see struct events_head */
	__u64 unsent;		/* trace: steps that no record has held or counted yet */
	__u32 open[OPEN_SLOTS]; /* by function modulo the size: which of them is open, plus one */
};
