/* A frame's function, and how it is sent: shared by the walkers of Lua and LuaJIT. */
#pragma once

#include "bpf/core/walk.h"
#include "bpf/vm/lua/names.h"

#define INSTRUCTION_BYTES 4
#define NO_PC 0xffffffffU
#define HASHED_SOURCE_BYTES 256
#define MAX_NAMING_STEPS 1024 /* instructions before a call, or local variables */

struct function {
	__u64 proto; /* 0 for a builtin */
	__u64 identity;
	__u64 source, code; /* of the text, and of the instructions */
	__u32 size;	    /* in instructions */
	__u32 pc;	    /* the one that runs, or NO_PC */
	__u32 first_line, unused;
};

/* The functions of a stack mostly share their source. */
struct source_cache {
	__u64 address, hash;
};

/* What a caller calls a function: the address of a text, or else a word. */
struct name {
	__u64 text, word;
};

static __always_inline __u32 peek_u32(__u64 address)
{
	__u32 value;

	bpf_probe_read_user(&value, sizeof(value), (const void *)address);
	return value;
}

static __always_inline __u8 peek_u8(__u64 address)
{
	__u8 value;

	bpf_probe_read_user(&value, sizeof(value), (const void *)address);
	return value;
}

static __always_inline __u32 instruction_at(const struct function *function, __u64 pc)
{
	return peek_u32(function->code + pc * INSTRUCTION_BYTES);
}

/* Whether `next` points just past one of the function's instructions. */
static __always_inline bool function_runs(const struct function *function, __u64 next)
{
	return function->proto && next % INSTRUCTION_BYTES == 0 &&
	       next - function->code - 1 < (__u64)function->size * INSTRUCTION_BYTES;
}

static __always_inline bool function_place(struct function *function, __u64 next)
{
	if (!function_runs(function, next))
		return false;
	function->pc = (next - function->code) / INSTRUCTION_BYTES - 1;
	return true;
}

/* Names of chunks that come to lie at one address mostly differ near their ends. */
static __always_inline __u64 source_hash(struct work *w, struct source_cache *cache, __u64 source)
{
	__u64 *ending;
	long size;

	if (cache->address == source)
		return cache->hash;
	__builtin_memset(w->piece.bytes, 0, 2 * sizeof(__u64));
	size = bpf_probe_read_user_str(w->piece.bytes + 2 * sizeof(__u64), HASHED_SOURCE_BYTES,
				       (const void *)source);
	if (size < 0 || size > HASHED_SOURCE_BYTES)
		size = 0;
	ending = (__u64 *)(w->piece.bytes + size);
	cache->address = source;
	return cache->hash = mix(mix(source + size, ending[0]), ending[1]);
}

static __always_inline void function_identify(struct work *w, struct source_cache *cache,
					      struct function *function)
{
	function->identity = mix(source_hash(w, cache, function->source) + function->code,
				 (__u64)function->first_line << 32 | function->size);
}

/* `caller` is NULL if it has no say in the name. */
static __always_inline __u64 function_id(const struct function *function,
					 const struct function *caller, __u64 word)
{
	return code_id(mix(function->identity + word, caller ? caller->identity + caller->pc : 0));
}

static __always_inline void function_send(struct work *w, __u64 id, const struct function *function,
					  const struct name *name)
{
	struct lua_facts facts = { function->first_line, name->word, !function->proto };

	code_send_string(w, id, LUA_PART_NAME, name->text);
	code_send_string(w, id, LUA_PART_SOURCE, function->source);
	code_send_value(w, id, LUA_PART_FACTS, facts);
	code_commit(w, id);
}
