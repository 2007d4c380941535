-- At each line of input, compiles, calls and drops made0 to made(N-1). madeK is on line K + 1 of
-- chunkK, and is called K % 7 + 1 times.
local names = tonumber(arg[1])
io.stdout:setvbuf("line")
print("ready")
while io.read() do
  for k = 0, names - 1 do
    local text = ("%slocal function made%d() end for _ = 0, %d do made%d() end")
      :format(("\n"):rep(k), k, k % 7, k)
    load(text, "@chunk" .. k)()
    if k % 11 == 0 then collectgarbage() end
  end
  print("done")
end
