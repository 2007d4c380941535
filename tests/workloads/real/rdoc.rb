# RDoc on a part of the standard library. After the line `pairs`, it prints which file's code calls
# which other's.
require "json"
require "rdoc/rdoc"
require "tmpdir"

SOURCE = File.join(RbConfig::CONFIG["rubylibdir"], "time.rb")

def job
  Dir.mktmpdir { |folder| RDoc::RDoc.new.document(["-q", "--ri", "-o", "#{folder}/out", SOURCE]) }
end

def pairs
  seen = {}
  TracePoint.new(:call, :b_call) { seen[caller_locations(1, 2).map(&:path).reverse] = true }
            .enable { job }
  seen.keys
end

$stdout.sync = true
job
puts "ready"
while (line = $stdin.gets)
  finish = Time.now + 1.5
  job while line.strip != "pairs" && Time.now < finish
  puts JSON.generate(line.strip == "pairs" ? pairs : [])
end
