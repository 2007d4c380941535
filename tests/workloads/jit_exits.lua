-- Compiles one loop, prints its code as a perf map's line, and then leaves it once per call.
local util = require("jit.util")
jit.opt.start("hotexit=1000000", "maxside=0")

local function loop()
  local sum = 0
  for i = 1, 200 do sum = sum + i end
  return sum
end

local function run(calls)
  for _ = 1, calls do loop() end
end
jit.off(run)

io.stdout:setvbuf("line")
run(2)
local code, address = util.tracemc(1)
print("ready")
print(string.format("%x %x TRACE_1::loop", address, #code))
while io.read() do
  run(5)
  print("done")
end
