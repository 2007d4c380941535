/* A program that embeds Lua and runs the script that it is given. */
#include <stddef.h>

struct lua_State;

struct lua_State *luaL_newstate(void);
void luaL_openlibs(struct lua_State *state);
int luaL_loadfilex(struct lua_State *state, const char *path, const char *mode);
int lua_pcallk(struct lua_State *state, int arguments, int results, int handler, long context,
	       void *continuation);

int main(int argc, char **argv)
{
	struct lua_State *state = luaL_newstate();

	luaL_openlibs(state);
	return argc < 2 || luaL_loadfilex(state, argv[1], NULL) ||
	       lua_pcallk(state, 0, 0, 0, 0, NULL);
}
