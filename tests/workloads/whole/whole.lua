-- Scenes for whole stacks. Each line of input names one, and the answer is a share of its time.
local relay, burn = package.loadlib(arg[1], "relay"), package.loadlib(arg[1], "burn")
local scenes, measured = {}, 0

local function spin()
  local total = 0
  for i = 1, 100000 do total = total + i % 7 end
end

local function callback()
  spin()
  local start = os.clock()
  burn()
  measured = measured + os.clock() - start
end

local function outer()
  relay(function() callback() end)
end

function scenes.outer() outer() end
function scenes.builtin() callback() end
function scenes.fiber() coroutine.wrap(function() outer() end)() end

io.stdout:setvbuf("no")
print("ready")
for line in io.lines() do
  local began = os.clock()
  measured = 0
  while os.clock() < began + 0.6 do scenes[line]() end
  print(measured / (os.clock() - began))
end
