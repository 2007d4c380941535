# At each line of input, compiles, calls and drops made0 to made(N-1). madeK is on line K + 1 of
# chunkK, and only viaK, which is never freed, calls it.
names = Integer(ARGV[0])
names.times { |k| eval("def via#{k}() = made#{k}") }
$stdout.sync = true
puts "ready"
while $stdin.gets
  names.times do |k|
    eval("def made#{k}() i = 0; i += 1 while i < 5000 end", nil, "chunk#{k}", k + 1)
    send("via#{k}")
    Object.remove_method("made#{k}")
    GC.start(full_mark: false) if k % 50 == 0
  end
  puts "done"
end
