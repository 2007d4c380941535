-- Reads a number of seconds, and for so long does the same work in three functions, as 5 : 3 : 2.
-- The second runs in a coroutine.
local code = [[
  local x, y = 0, 0
  for i = 1, ... * 20000 do
    x = (x * 3 + i) % 1021
    y = (y * 3 + i) % 1021
  end
  return x + y]]
local load = loadstring or load
local half, third, fifth = load(code, "=half"), load(code, "=third"), load(code, "=fifth")
local resume = coroutine.wrap(function()
  while true do third(3) coroutine.yield() end
end)

io.stdout:setvbuf("line")
print("ready")
for seconds in io.lines() do
  local stop = os.clock() + tonumber(seconds)
  while os.clock() < stop do
    half(5)
    resume()
    fifth(2)
  end
  print("done")
end
