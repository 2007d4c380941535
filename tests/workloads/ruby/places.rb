# Stops in code of every kind, and tells Ruby's own backtrace there as a line of JSON. It then waits
# for a line; or, with the argument "spin", goes through them all on one line and spins in each.
require_relative "steps"

SPIN = ARGV[0] == "spin"
C_OWNERS = { "each_pair" => "Hash#", "eval" => "Kernel#", "instance_eval" => "BasicObject#",
             "class_eval" => "Module#" }.freeze
DEPTH = 150

def here(name) = [tell(name, caller_locations(0)), SPIN ? busy(0.02) { spin(1000) } : $stdin.gets]

# Labels have had their method's owner since Ruby 3.4.
def label(place)
  method = place.label.split(" in ").last
  owner = C_OWNERS[method] || OWNERS[method] if RUBY_VERSION < "3.4"
  place.label.sub(/#{Regexp.escape(method)}\z/) { "#{owner}#{method}" }
end

def tell(name, places)
  stack = places.map do |place|
    in_c = C_OWNERS.key?(place.label[/\w+\z/])
    [label(place), *(in_c ? [nil, nil] : [place.path, place.lineno])]
  end
  stack.unshift(["IO#gets", nil, nil]) unless SPIN
  puts JSON.generate(name: name, tid: Thread.current.native_thread_id, stack: stack)
end

module Taxed
  def tax = yield
end

class Shop
  include Taxed

  class_eval("def generated = here(:generated)", "generated.rb", 7)
  def discount = eval("here(:eval)", binding, "rule.rb")
  def render = instance_eval("proc { here(:block_in_eval) }.call", "template.rb")
  def self.migrate = class_eval("here(:class_eval)", "migration.rb")
  def self.make(name) = define_method(name) { here(name) }
  define_method(:made) { { a: 1 }.each_pair { here(:define_method) } }
  def descend(depth) = depth == 0 ? here(:deep) : descend(depth - 1)

  def nested
    "sets $~" =~ /s/
    { a: 1 }.each_pair { tax { here(:blocks) } }
  end

  def rescuing
    raise IOError
  rescue IOError
    begin
      raise EOFError
    rescue EOFError
      tax { here(:rescue) }
    end
  end

  def ensuring
    raise IOError
  ensure
    here(:ensure)
    return
  end
end

module Ways
  def self.run(shop)
    [shop.generated, shop.discount, shop.render, Shop.migrate, shop.made, shop.nested]
    [shop.rescuing, shop.ensuring, shop.descend(DEPTH)]
    shop.send(Shop.make(:made_in_method)) if RUBY_VERSION >= "3.4"
    Class.new { def nameless = here(:anonymous_class) }.new.nameless
    Module.new.module_eval("class Inner; def inner = here(:anonymous_module); end; Inner").new.inner
    lone = Object.new
    def lone.alone = here(:singleton)
    lone.alone
    eval("class ::Shop; class << self; here(:class_body); end; end", TOPLEVEL_BINDING, "body.rb")
    Fiber.new { shop.tax { here(:fiber) } }.resume
    Thread.new { shop.tax { here(:thread) } }.join
  end
end

OWNERS = { Shop => "Shop#", Shop.singleton_class => "Shop.", Taxed => "Taxed#",
           Ways.singleton_class => "Ways." }
         .flat_map { |owner, text| owner.instance_methods(false).map { [_1.to_s, text] } }
         .to_h.merge("here" => "Object#", "serve" => "Object#")

SPIN ? serve { Ways.run(Shop.new) && nil } : Ways.run(Shop.new)
