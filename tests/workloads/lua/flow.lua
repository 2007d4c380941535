-- Calls whose counts are arithmetic, through errors, tail calls and coroutines.
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local function thrower(n) if n == 0 then error("boom") end thrower(n - 1) end
local function countdown(n) if n == 0 then return 0 end return countdown(n - 1) end
local function varied(...) return select("#", ...) end
local function produce(i) coroutine.yield(i) end
local function producer() for i = 1, 300 do pcall(produce, i) end end
local function after() return fib(10) end

local function all()
  fib(20)
  for _ = 1, 100 do pcall(thrower, 4) end
  countdown(5000)
  for i = 1, 70 do varied(i, i, i) end
  local next_value = coroutine.wrap(producer)
  for _ = 1, 301 do next_value() end
  for _ = 1, 20 do coroutine.resume(coroutine.create(thrower), 2) end
  after()
end

io.stdout:setvbuf("line")
print("ready")
while io.read() do
  all()
  print("done")
end
