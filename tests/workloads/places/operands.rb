# Warms each method up on one class, and then feeds it others. It prints what it fed, and what the
# JIT's own counters gained.
require "json"

class Square
  def initialize = @side = 2
  def area(scale) = @side * scale
end

def add(a, b) = a + b # @add

def measure(shape) = shape.area(2) # @measure

def counters
  defined?(RubyVM::ZJIT) && RubyVM::ZJIT.enabled? ? RubyVM::ZJIT.stats : RubyVM::YJIT.runtime_stats
end

SHAPES = Array.new(30) do |i|
  Object.const_set("Shape#{i}", Class.new { def area(_) = 1 }).new
end
square = Square.new
100.times { add(1, 2) + measure(square) }
$stdout.sync = true
puts "ready"
$stdin.gets
before = counters || {}
50.times { add(2**62 - 1, 2**62 - 1) }
300.times { add(1, 2.5) }
100.times { add(1, 2r) }
SHAPES.each { |shape| 10.times { measure(shape) } }
after = counters || {}
puts JSON.generate(before.filter_map { |name, count| [name, after[name] - count] if count.is_a?(Integer) }.to_h)
$stdin.gets
