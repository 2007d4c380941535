-- For each n on stdin, works out fib(n) and prints the CPU seconds that it took.
local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end
io.stdout:setvbuf("line")
print("ready")
for n in io.lines(nil, "n") do
  local start = os.clock()
  fib(n)
  print(os.clock() - start)
end
