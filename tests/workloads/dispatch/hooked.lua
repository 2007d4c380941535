-- hooked.lua plain|hooked: runs a mix of opcodes once. Hooked, it prints how many Lua counted.
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local function pack(...) return { ... }, select("#", ...) end
local meta = { __add = function(a, b) return a.n + b end, __index = function(_, k) return k end }
local function upto(n)
  return function(_, i) if i < n then return i + 1 end end, nil, 0
end

local function mix(rounds)
  local sum = 0
  for i = 1, rounds do
    local list, n = pack(i, i / 2, "x" .. i, nil, true)
    local object = setmetatable({ n = n }, meta)
    for _, value in pairs(list) do sum = sum + (value and 1 or 0) end
    for j in upto(3) do sum = sum + (j << 2 | i & 7 ~ 1) % 5 - j // 2 end
    sum = sum + (object + 1) + #object.missing + fib(5) + -i * 2 ^ 2
    pcall(error, "thrown")
    pcall(function() return list.absent.field end)
  end
  return sum
end

print("ready")
io.stdout:flush()
for line in io.lines() do
  local count = 0
  if arg[1] == "hooked" then debug.sethook(function() count = count + 1 end, "", 1) end
  mix(tonumber(line))
  debug.sethook()
  print(count)
  io.stdout:flush()
end
