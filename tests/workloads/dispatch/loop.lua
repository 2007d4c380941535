-- For each number read, that many turns of a loop of MULK, BXOR and FORLOOP.
print("ready")
io.stdout:flush()
for line in io.lines() do
  local start, x = os.clock(), 0
  for i = 1, tonumber(line) do x = x ~ i * 3 end
  print(os.clock() - start)
  io.stdout:flush()
end
