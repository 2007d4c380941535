# Workloads that leave compiled code. The line on stdin is a name and a count.
#
# The JIT's own counters are read from code that runs too rarely to be compiled, and nothing but
# the interpreter runs between two readings, so they cover just what a tracer sees.

# Both JITs compile `+` for small integers, and leave when the sum is not one.
LARGEST = 2**62 - 1

class Cart
  def add(amount)
    amount + 1
  end

  def double(amount) = amount * 2
  def buy(amount) = add(amount)
  def refund(amount) = add(amount)
  def forward(...) = add(...)

  def risky(amount)
    raise ArgumentError if amount
  rescue ArgumentError
    amount
  end

  def guarded(amount) = risky(amount)
  def first_of(list) = list.each { |item| break item }
end

class Work
  CART = Cart.new
  PAIR = { a: 1 }.freeze

  # Each exits `count` times with LARGEST, and never with a small amount.
  def storm(count, amount)
    i = 0
    while i < count
      i & 1 == 0 ? CART.refund(amount) : CART.buy(amount)
      i += 1
    end
  end

  def mixed(count, amount)
    (count / 4).times do
      CART.double(amount)
      CART.add(amount)
      CART.forward(amount)
      PAIR.each_value { CART.add(amount) }
    end
  end

  def threads(count, amount)
    Array.new(4) { Thread.new { in_fiber(count / 4, amount) } }.each(&:join)
  end

  def in_fiber(count, amount)
    fiber = Fiber.new { count.times { Fiber.yield CART.buy(amount) } }
    fiber.resume while fiber.alive?
  end

  # The storm, 15 frames further in.
  def nested(count, amount, depth = 14)
    depth == 0 ? storm(count, amount) : nested(count, amount, depth - 1)
  end

  # Each caller runs once, so the interpreter enters `add`, by every instruction that can.
  def cold(count, amount)
    block = proc { |n| n + 1 }
    100.times { block.call(1) }
    count.times do
      Class.new(Cart) { class_eval <<~RUBY }.new.all(amount, &block)
        def add(...) = super(...)
        def relay(...) = CART.add(...)
        def buy(n) = super(n)
        def all(n) = [add(n), relay(n), buy(n), CART.add(n) {}, yield(n)]
      RUBY
    end
  end

  def calm(count, _) = storm(count, 1)

  def throws(count, _)
    i = 0
    while i < count
      CART.guarded(i)
      CART.first_of([i])
      i += 1
    end
  end

  def rdoc(count, _)
    require "rdoc"
    text = File.read($LOADED_FEATURES.grep(%r{/rdoc\.rb\z}).first).gsub(/^ *# ?/, "")
    count.times do
      RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(text)
      RDoc::Markdown.parse(text[0, 2000])
    end
  end
end

$stdout.sync = true
work = Work.new
work.storm(400, 1)
work.mixed(400, 1)
work.threads(400, 1)
zjit = defined?(RubyVM::ZJIT) && RubyVM::ZJIT.enabled?
counted = zjit ? RubyVM::ZJIT.stats_enabled? : RubyVM::YJIT.stats_enabled?
before = nil
puts "ready"
while $stdin.gets
  name, count = $_.split
  step = 0
  while step < 2
    if counted
      stats = zjit ? RubyVM::ZJIT.stats : RubyVM::YJIT.runtime_stats
      # Ruby 3.1 has only a counter for each opcode, and one for stubs.
      exits = stats[:side_exit_count]&.+(stats.fetch(:exit_from_branch_stub, 0)) ||
              stats.values_at(*stats.keys.grep(/\Aexit_/)).sum
    end
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    if step == 0
      before = [exits, now]
      work.public_send(name, Integer(count), LARGEST)
    end
    step += 1
  end
  puts %({"exits": #{counted ? exits - before[0] : "null"}, "seconds": #{now - before[1]}})
end
