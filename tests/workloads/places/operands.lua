-- The loop is compiled for numbers, and then meets other types. No exit becomes hot.
jit.opt.start("hotexit=250")
local boxed = setmetatable({}, { __add = function() return 0 end })

local function total(values)
  local sum = 0
  for i = 1, #values do
    local value = values[i] -- @load
    if i > 1 and type(value) == "number" and value > 100 then break end
    sum = sum + value -- @add
  end
  return sum
end

local function run(times, last)
  for _ = 1, times do total({ 1, 2, 3, 4, 5, 6, last }) end
end
jit.off(run)

run(100, 7)
io.stdout:setvbuf("no")
print("ready")
io.read()
run(30, "4")
run(10, boxed)
run(20, 500)
print("done")
io.read()
