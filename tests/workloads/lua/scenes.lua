-- scenes.lua [TURNS]: stops in one kind of stack after another, and prints each as the VM sees it.
-- With TURNS it waits for a line first, and spins in each; without, it waits for a line in each.
local backtrace = dofile(arg[0]:gsub("scenes", "backtrace") .. "")
local load = loadstring or load
local turns = tonumber(arg[1])
io.stdout:setvbuf("line")

local function say(name)
  local leaf = turns and "" or '["read",null,null],'
  print(('{"name":"%s","stack":[%s%s]}'):format(name, leaf, backtrace(2)))
end

local function rest(name)
  say(name) if turns then local x = 0 for i = 1, turns do x = (x + i) % 7 end else io.read() end
end

if turns then print("ready") io.read() end

function global(...)
  rest("a global with varargs")
end
global(1, 2, 3)

local shop = {}
function shop.field() rest("a field") end
function shop:method()
  self.field()
  rest("a method")
end
shop:method()

local function tail_called() rest("a tail call") end
local function tail_caller() return tail_called() end
tail_caller()

local either = nil
;(either or function() rest("one of two") end)()

local function protected()
  pcall(function() rest("pcall") end)
end
protected()

string.gsub("a", ".", function() rest("a callback of C") end)

local object = setmetatable({}, {
  __index = function() rest("an index") end,
  __add = function() rest("arithmetic") end,
})
local _ = object.missing
_ = object + 1

for _ in function() rest("an iterator") end do end

local outer = coroutine.wrap(function()
  local inner = coroutine.create(function()
    coroutine.yield()
    rest("a coroutine in another")
  end)
  coroutine.resume(inner)
  rest("the resumer")
  coroutine.resume(inner)
end)
outer()

local function deep(levels)
  if levels == 0 then rest("recursion") else deep(levels - 1) end
end
deep(40)

load("local f = ... f('a string') return 1")(rest)

-- Past 255 constants a key needs a register, and past 255 lines a line needs more than a byte.
local long = { "local t, rest = {}, ..." }
for i = 1, 300 do long[#long + 1] = ("t.k%d = %d.5"):format(i, i) end
long[#long + 1] = "t.late = rest" .. ("\n"):rep(200) .. "t.late('a long function')"
load(table.concat(long, "\n"), "=long")(rest)

print("")
