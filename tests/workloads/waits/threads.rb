# Threads that wait in every way, two of them in a deadlock, and suspended fibers. Prints the
# threads' places as JSON.
require "json"

LEFT, RIGHT, PIPE = Mutex.new, Mutex.new, IO.pipe
def forwards = LEFT.synchronize { sleep 0.05; RIGHT.lock }
def backwards = RIGHT.synchronize { sleep 0.05; LEFT.lock }
def nap = sleep(600)
def listen = PIPE[0].read(1)
def spin = (nil while true)
def paused(depth) = depth > 0 ? paused(depth - 1) : Fiber.yield

FIBERS = [1, 2, 3].map { |depth| Fiber.new { paused(depth) }.tap(&:resume) }
Fiber.new {}.resume
names = { "a deadlocked thread with a long name" => :forwards, "größe" => :backwards,
          "napper" => :nap, "listener" => :listen }
names.merge!("one" => :spin, "other" => :spin) if ARGV[0] == "busy"
threads = names.map { |name, work| Thread.new { send(work) }.tap { _1.name = name } }
sleep 0.3
$stdout.sync = true
puts "ready"
while $stdin.gets
  puts JSON.generate(threads.to_h { [_1.name, _1.backtrace_locations.map(&:lineno)] })
end
