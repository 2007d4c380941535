# Answers "KIND TIMES" by running that kind of work so many times, about a millisecond each.
require "pp"

DOCUMENT = Array.new(12) { |i| { id: i, name: "item #{i}", tags: %w[a b] } }

def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
def calls = fib(20)
def library = DOCUMENT.pretty_inspect

def arithmetic
  x = 0.5
  10_000.times { |i| x = 3.7 * x * (1 - x) + i % 2 * 1e-9 }
end

def tables
  seen = Hash.new(0)
  2000.times { |i| seen["k#{i % 500}"] += "k#{i}".upcase.size }
end

$stdout.sync = true
puts "ready"
while $stdin.gets
  kind, times = $_.split
  Integer(times).times { send(kind) }
  puts "done"
end
