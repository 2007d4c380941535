-- LuaJIT: leaves traces on purpose, and counts that with its own "texit" event.
local function classify(x)
  if x % 97 == 0 then return "rare" end
  if x % 13 == 0 then return 1.5 end
  return x
end
local function scan(n)
  local numbers = 0
  for i = 1, n do
    if type(classify(i)) == "number" then numbers = numbers + 1 end
  end
  return numbers
end

local exits = 0
jit.attach(function() exits = exits + 1 end, "texit")
io.stdout:setvbuf("line")
print("ready")
while io.read() do
  exits = 0
  for _ = 1, 5 do
    jit.flush()
    scan(100000)
  end
  print(exits)
end
