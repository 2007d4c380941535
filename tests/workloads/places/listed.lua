-- Runs a function, whose listing `luac -l` gives.
local function plain(count)
  local total = 0
  for i = 1, count do
    total = (total * 3 + i) % 1009 -- @hot
  end
  return total
end

io.stdout:setvbuf("no")
print("ready")
for _ in io.lines() do
  for _ = 1, 1000 do plain(20000) end
  print("{}")
end
