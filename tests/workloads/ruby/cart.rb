def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
class Cart
  def total(n) = raise(n.digits.inspect)
end

TracePoint.new(*ARGV.map(&:to_sym)) {}.enable unless ARGV.empty?
$stdout.sync = true
puts "ready"
$stdin.gets
50.times { |i| Cart.new.total(i) rescue nil }
puts fib(10)
$stdin.gets
