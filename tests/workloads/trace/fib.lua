-- Works out fib(n) for each n on stdin. It answers on stderr, since a trace may have stdout.
local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end
io.stderr:write("ready\n")
for n in io.lines(nil, "n") do io.stderr:write(fib(n) .. "\n") end
