-- Answers "KIND TIMES [HOOK]" with the CPU seconds that so many runs of that kind of work took.
package.path = "/usr/share/lua/5.4/?.lua"
local json = require("dkjson")
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end

local document = {}
for i = 1, 40 do
  document[i] = { id = i, name = "item " .. i, tags = { "a", "b\n" }, price = i * 1.25 }
end

local workloads = {
  calls = function() fib(21) end,
  arithmetic = function()
    for row = -20, 20 do
      for column = -40, 10 do
        local x, y, steps = 0.0, 0.0, 0
        while steps < 50 and x * x + y * y < 4 do
          x, y, steps = x * x - y * y + column / 20, 2 * x * y + row / 20, steps + 1
        end
      end
    end
  end,
  tables = function()
    local seen, list = {}, {}
    for i = 1, 4000 do
      local key = "k" .. i % 500
      seen[key] = (seen[key] or 0) + #key:upper()
      list[#list + 1] = { key, i }
    end
  end,
  library = function() json.decode(json.encode(document)) end,
}

local events = 0
local function count() events = events + 1 end

io.stdout:setvbuf("line")
print("ready")
for line in io.lines() do
  local name, times, hook = line:match("(%a+) (%d+) ?(%a*)")
  if hook ~= "" then debug.sethook(count, hook == "ops" and "" or "cr", hook == "ops" and 1 or 0) end
  local start = os.clock()
  for _ = 1, tonumber(times) do workloads[name]() end
  local took = os.clock() - start
  debug.sethook()
  print(took)
end
