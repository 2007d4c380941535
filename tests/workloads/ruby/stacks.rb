# Workloads for the samplers. The line on stdin names one.
require_relative "steps"
autoload :Zlib, "zlib" # not every build has it

module Shop
  module Taxed
    def tax = yield
  end

  class Cart
    include Taxed

    def self.open(&block) = new.total(&block)

    def total(&block)
      "sets $~" =~ /s/
      [1].each do
        { a: 1 }.each_pair { tax(&block) }
      end
    end
  end
end

class Work
  # Even when compiled, both take far longer than reading the clock does.
  def heavy = spin(rand(600_000))
  def light = spin(rand(250_000))

  def timed(spent, name)
    start = cpu
    send(name)
    spent[name] += cpu - start
  end

  def shares
    spent = Hash.new(0)
    busy(1.2) { %i[heavy light].each { |name| timed(spent, name) } }
    spent
  end

  def left1 = left2
  def left2 = left3
  def left3 = spin(3)
  def right1 = right2
  def right2 = right3
  def right3 = spin(3)

  def both
    left1
    right1
  end

  def chains = busy(0.7) { 1000.times { both } }

  # Everything that matters is on one line, so that Ruby's backtrace is that of the samples.
  def traced = [caller_locations(0), busy(0.3) { spin(10_000) }].first

  def backtrace
    Shop::Cart.open { @frames = long_method }
    @frames.map { |frame| [frame.label, frame.path, frame.lineno] }
  end

  # Long enough to need several blocks of the VM's index of lines.
  class_eval "def long_method\n#{"x = rand(3) + 1\n" * 400}y = traced\n#{"x = -x\n" * 99}y\nend",
             "long.rb", 10

  def early = busy(0.2) { spin(10_000) }
  def late = busy(0.2) { spin(10_000) }
  def unlocked = busy(0.2) { Zlib::Deflate.deflate(NOISE) }
  def in_fiber = busy(0.2) { Fiber.yield(spin(10_000)) }
  def generate(out) = busy(0.2) { out << spin(10_000) }

  def threads
    Zlib.name
    GATE << true
    [EARLY, Thread.new { late }, Thread.new { unlocked }].each(&:join)
    fiber = Fiber.new { in_fiber }
    fiber.resume while fiber.alive?
    items = Enumerator.new { |out| generate(out) }
    loop { items.next }
    nil
  end

  def names
    ["caf\u00e9".encode("ISO-8859-1"), "привет", "🔥"].each do |name|
      eval "def #{name}() = busy(0.05) { spin(10_000) }".encode(name.encoding)
      send(name)
    end
    eval "busy(0.05) { spin(10_000) }", binding, "half\xED\xA0\x80.rb"
    eval "class Корзина; def self.сумма = busy(0.05) { spin(10_000) }; end; Корзина.сумма"
    nil
  end

  def evals
    100.times do |n|
      eval "def made#{n} = busy(0.004) { spin(1000) }", nil, "made#{n}.rb"
      send("made#{n}")
      Work.remove_method("made#{n}")
      GC.start
    end
  end

  # One `def` that belongs to two classes, both called from one place.
  TWINS = %w[Castor Pollux].map do |name|
    Object.const_set(name, Class.new { def shine = busy(0.02) { spin(1000) } }).new
  end

  def twins = 10.times { TWINS.each(&:shine) && GC.compact }

  def descend(depth) = depth.zero? ? busy(0.2) { spin(10_000) } : descend(depth - 1)
  def deep = descend(600)

  def multiply = (BIG * BIG).nil?
  def search = (TEXT =~ /[yz]\d/).nil?

  def opcodes
    spent = Hash.new(0)
    busy(1.2) { %i[multiply search].each { |name| timed(spent, name) } }
    spent
  end

  def looping = busy(0.3) { spin(300_000) }

  # A method is compiled at its 30th call, never in the middle of a loop: the first calls are short.
  def compiled = 100.times { spin(10) } && looping

  NOISE = Random.new(1).bytes(200_000)
  BIG = 7**160_000
  TEXT = "x" * 2_000_000
  GATE = Queue.new
  EARLY = Thread.new { GATE.pop && new.early }
end

serve { |name| Work.new.public_send(name) }
