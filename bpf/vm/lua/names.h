/* What BPF sends of a function, in Lua and in LuaJIT. Functions have no names of their own there:
 * as in the VM's backtraces, one is called what its caller called it. */
#pragma once

#include <linux/types.h>

enum lua_part {
	LUA_PART_NAME,
	LUA_PART_SOURCE,
	LUA_PART_FACTS
};

/* Names that are in no string of the program. */
enum lua_word {
	LUA_WORD_NONE,
	LUA_WORD_UNKNOWN,
	LUA_WORD_ITERATOR,
	LUA_WORD_INTEGER_KEY,
	LUA_WORD_FINALIZER,
	LUA_WORD_EVENTS,     /* the metamethods, by the VM's numbers */
	LUA_WORDS = 40,	     /* from here on, only in what an opcode `calls` */
	LUA_CALLS_REGISTER,  /* what is in its operand A */
	LUA_CALLS_OWN_EVENT, /* the metamethod in its operand C */
};

/* The first member of both VMs' configs. */
struct lua_words {
	char text[LUA_WORDS][16];
};

struct lua_facts {
	__u32 first_line;
	__u8 word; /* if no name is sent */
	__u8 builtin;
	__u16 unused;
};

#define LUA_OPCODES 128
