# Each way that control moves in mruby, a known number of times.
def fib(n)
  n < 2 ? n : fib(n - 1) + fib(n - 2)
end

def sink(depth)
  depth == 0 ? raise("bottom") : sink(depth - 1)
end

def after; end

def rescuer
  sink(3)
rescue RuntimeError
  after
end

def through_c
  Hash.new { sink(0) }.default(1)
rescue RuntimeError
  after
end

def breaker
  10.times { |i| break if i == 2 }
  after
end

class Point
  attr_reader :x, :y
  def self.origin; new; end
end

def builtins
  point = Point.origin
  [point.x, point.y, point.y, "text".size, [1].size, __send__(:after)]
end

def produce
  Fiber.yield
end

def fibers
  fiber = Fiber.new { produce; produce }
  3.times { fiber.resume }
  after
end

def failing_fiber
  Fiber.new { sink(0) }.resume
rescue RuntimeError
  after
end

def all
  fib(15)
  100.times { rescuer; through_c; breaker; builtins; fibers; failing_fiber }
end

$stdout.syswrite "ready\n"
$stdin.sysread 3
all
$stdout.syswrite "done\n"
$stdin.sysread 3
