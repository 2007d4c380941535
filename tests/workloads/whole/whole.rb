# Scenes for whole stacks. Each line of input names one, and the answer is a share of its time.
require ARGV[0]

def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def timed
  start = clock
  yield
  $measured += clock - start
end

def spin
  i = 0
  i += 1 while i < 20_000
end

def callback
  spin
  timed { burn }
end

def outer = relay { callback }

def builtin = callback

def garbage
  before = GC.total_time
  kept = []
  100_000.times { kept << [[]] }
  $measured += (GC.total_time - before) / 1e9
end

def sum
  i = total = 0
  total += (i += 1) % 7 while i < 100_000
end

# What runs only once is never compiled.
def tiers
  sum
  timed { eval("i = 0; i += 1 while i < 30_000") }
end

def compiling
  before = RubyVM::YJIT.runtime_stats[:compile_time_ns]
  eval("def fresh(a) = #{'a * 3 + a / 2 + ' * 50} 1; 40.times { fresh(5) }")
  $measured += (RubyVM::YJIT.runtime_stats[:compile_time_ns] - before) / 1e9
end

$stdout.sync = true
100.times { sum }
puts "ready"
while (line = $stdin.gets)
  began = clock
  $measured = 0
  send(line.strip) while clock < began + 0.6
  puts $measured / (clock - began)
end
