# Runs a loop as many times as the line on stdin says. Nothing else here multiplies or divides.
$stdout.sync = true

def run(count)
  i = 0
  while i < count
    i * 3 * 5 % 7
    i += 1
  end
end

puts "ready"
puts run(Integer($_)).inspect while $stdin.gets
