-- After a line, leaves traces in inlined calls of each kind. Prints each exit's stack as LuaJIT's
-- own `texit` event has it.
local backtrace = dofile(arg[0]:gsub("stock_exits", "backtrace") .. "")
local exits = {}
io.stdout:setvbuf("line")

local function leaf(i)
  if i % 97 == 0 then
    return 0.5
  end
  return i
end
local function variadic(...) return leaf(...) + 1 end
local shape = setmetatable({}, { __index = function(_, i) return leaf(i) + 1 end })

local function plain() local x = 0 for i = 1, 600 do x = x + leaf(i) end end
local function varargs() local x = 0 for i = 1, 600 do x = x + variadic(i, 2) end end
local function indexed() local x = 0 for i = 1, 600 do x = x + shape[i] end end
local function protected() for i = 1, 600 do pcall(leaf, i) end end

print("ready")
io.read()
jit.attach(function() exits[#exits + 1] = "[" .. backtrace(2) .. "]" end, "texit")
plain()
varargs()
indexed()
protected()
coroutine.wrap(function() local x = 0 for i = 1, 600 do x = x + leaf(i) end end)()
print("[" .. table.concat(exits, ",") .. "]")
io.read()
