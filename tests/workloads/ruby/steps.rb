# The handshake of tests/harness.py: each line on stdin runs the block, which gives the answer.
require "json"

$stdout.sync = true

def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(count)
  i = 0
  i += 1 while i < count
end

# Runs the block over and over for so much of this thread's CPU time.
def busy(seconds)
  stop = cpu + seconds
  yield while cpu < stop
end

def serve
  puts "ready"
  puts JSON.generate(yield($_.chomp)) while $stdin.gets
end
