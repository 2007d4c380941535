-- Counts its own opcodes with Lua's count hook, in a coroutine so that the edges are sharp.
local function work(n)
  local t, sum = {}, 0
  for i = 1, n do
    t[i % 64 + 1] = { value = i, text = "n" .. i % 10 }
    sum = sum + t[i % 64 + 1].value // 3 + #t[i % 64 + 1].text
  end
  return sum
end
local thread, count = coroutine.create(work), 0
if arg[1] == "hook" then debug.sethook(thread, function() count = count + 1 end, "", 1) end
if arg[1] ~= "skip" then coroutine.resume(thread, 30000) else coroutine.status(thread, 30000) end
print(count)
