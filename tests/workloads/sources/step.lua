-- One step for each line of stdin. With an argument it takes one at once; with "spin", forever.
local function negate(x) return -x end
local function step()
  local sum = 0
  for i = 1, 3000 do sum = sum + negate(i) end
  return sum + 4501500 == 0 and "done" or "wrong"
end
io.stdout:setvbuf("line")
print(arg[1] and step() or "ready")
while arg[1] == "spin" do assert(step() == "done") end
while io.read() do print(step()) end
