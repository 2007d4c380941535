# Calls methods in every way that the VM has. "count" runs that under a TracePoint and answers with
# what it saw; "run" runs it alone. "feed" alternates between two fibers, and answers with its times.
require_relative "steps"

class Base
  def initialize(seed = 0) = (@seed = seed)
  def inherited_way(one) = one
  def splat(*all) = all
end

module Wrapper
  def wrapped = super
end

module Refined
  refine(String) { def refined_way = self }
end
using Refined

class Ways < Base
  include Comparable
  prepend Wrapper

  # The VM has a function for each small number of parameters and of other variables.
  SHAPES = (0..4).to_a.product((0..6).to_a).map do |parameters, locals|
    name = "shape#{parameters}_#{locals}"
    class_eval "def #{name}(#{(1..parameters).map { "p#{_1}" }.join(", ")})
                  #{(1..locals).map { "v#{_1} = 0;" }.join} end", __FILE__, __LINE__
    "#{name}(#{[1] * parameters * ", "})"
  end
  class_eval "def shapes = (#{SHAPES.join(";")})", __FILE__, __LINE__

  def optional(one = 1, two = 2) = one + two
  def keywords(one: 1, two: 2) = one + two
  def rest(first, *others, last, **named, &block) = [first, others, last, named, block]
  def forward(...) = keywords(...)
  def inherited_way(one) = super
  def splat(*) = super
  def wrapped = 1
  def <=>(_) = 0
  def method_missing(name, *) = name
  def respond_to_missing?(*) = false
  def self.single = 1
  def yielding = yield(self)
  def fails = raise(IOError)
  def unwinds = [1].each { fails }
  def throws = throw(:out)
  def returns = [1].each { return 1 }
  def recurse(depth) = depth.zero? ? 0 : recurse(depth - 1)
  def after = 1
  alias other_name wrapped
  %i[made_one made_two].each { |name| define_method(name) { |one = 1| one } }

  def ensures
    fails
  rescue IOError
    after
  ensure
    after
  end

  def arguments
    shapes
    [optional, optional(1), optional(*[1, 2]), keywords, keywords(one: 2), keywords(**{ two: 3 })]
    [rest(1, 2), rest(1, 2, 3, four: 4) {}, forward(one: 1), inherited_way(1), splat(1, 2)]
  end

  def indirect
    [wrapped, other_name, missing, Ways.single, Ways.new(1), "".refined_way, self >= Ways.new]
    [send(:after), public_send(:after), method(:after).call, yielding(&:after), [self].map(&:after)]
    [made_one, made_two(2), send(:made_one), [1].each(&method(:made_two)), instance_exec { after }]
    [-> { after }.call, proc { after }.call, eval("after"), 12.digits, [3, 1].sort_by { after }]
  end

  def jumps
    [(unwinds rescue after), ensures, catch(:out) { throws }, returns, [1].each { break after }]
    recurse(20)
  end

  def switches
    items = Enumerator.new { |out| 2.times { out << after } }
    loop { items.next }
    fiber = Fiber.new { yielding { Fiber.yield(after) } }
    2.times { fiber.resume }
    Thread.new { after }.join
  end

  def all = 10.times { arguments && indirect && jumps && switches && GC.start(full_mark: false) }
end

def count
  seen = Hash.new(0)
  trace = TracePoint.new(:call, :c_call) do |event|
    seen["#{event.event} #{event.method_id}"] += 1 if event.event == :c_call || event.path == __FILE__
  end
  trace.enable
  run
  trace.disable
  seen
end

def run = Ways.new.all

class Feed
  attr_reader :times

  def initialize = (@times = Hash.new(0.0))
  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def timed(name, count)
    start = now
    spin(count)
    @times[name] += now - start
  end

  def emit(out) = [timed(:emit, 200_000), out << 1, timed(:emit, 200_000)]
  def digest = timed(:digest, 800_000)
end

def feed
  GC.start
  Array.new(50_000) { "fills what was freed #{_1}" }
  feed = Feed.new
  items = Enumerator.new { |out| 20.times { feed.emit(out) } }
  loop { items.next && feed.digest }
  feed.times
end

serve { |name| send(name) }
