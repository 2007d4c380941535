/* host SCRIPT [ARGUMENT]: embeds any Lua, and calls the script with no protection. */
#include <lauxlib.h>
#include <lualib.h>

int main(int argc, char **argv)
{
	lua_State *state = luaL_newstate();

	luaL_openlibs(state);
	lua_newtable(state);
	for (int i = 1; i < argc; i++) {
		lua_pushstring(state, argv[i]);
		lua_rawseti(state, -2, i - 1);
	}
	lua_setglobal(state, "arg");
	if (luaL_loadfile(state, argv[1]))
		return 1;
	lua_call(state, 0, 0);
	return 0;
}
