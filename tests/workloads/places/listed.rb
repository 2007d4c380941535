# Runs a method, and prints the VM's own listing of it: offset, opcode and line.
require "json"

def plain(count)
  total = i = 0
  while i < count
    total = (total * 3 + i.abs) % 1009 # @hot
    i += 1
  end
  total
end

line = nil
listing = RubyVM::InstructionSequence.of(method(:plain)).disasm.scan(/^(\d{4}) (\w+).*?(?:\( *(\d+)\)\S*)?$/)
                                     .map { |offset, name, at| [offset.to_i, name, (line = at&.to_i || line)] }
$stdout.sync = true
puts "ready"
while $stdin.gets
  finish = Time.now + 0.4
  plain(20_000) while Time.now < finish
  puts JSON.generate("Object#plain": listing)
end
