# A threaded, pre-fork server. It obeys the toy VM's commands, "COMMAND A B", and answers "done".
# Each round calls `inner` once, which runs `%` once. With "calls", Ruby fires its method probes;
# with "stacks", a round takes 100 microseconds of CPU time.
TracePoint.new(:call, :return) {}.enable if ARGV[0] == "calls"
SAMPLED = ARGV[0] == "stacks"

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :microsecond)

def inner(round)
  if SAMPLED
    start = cpu_time
    nil while cpu_time - start < 100
  end
  round % 2
end

def run(rounds, _ = nil) = rounds.times { |round| inner(round) }

def threads(count, rounds)
  arrived, gate = Queue.new, Queue.new
  started = Array.new(count) { Thread.new { run(rounds) && (arrived << 1) && gate.pop } }
  count.times { arrived.pop }
  gate.close
  started.each(&:join)
end

def brief(count, rounds) = (count / 4).times { threads(4, rounds) }

def fibers(rounds, _)
  fiber = Fiber.new { loop { Fiber.yield(run(1)) } }
  rounds.times { fiber.resume }
end

# Each worker has a pipe of its own, so that jobs go round in turn.
WORKERS = []

def prefork(count, _)
  count.times do
    jobs, answers = IO.pipe, IO.pipe
    fork do
      [jobs[1], *WORKERS.flatten].each(&:close)
      answers[1].puts
      answers[1].puts(run($_.to_i)) while jobs[0].gets
      exit!
    end
    answers[0].gets
    WORKERS << [jobs[1], answers[0]]
  end
end

def jobs(count, rounds)
  WORKERS.cycle.first(count).each do |job, answer|
    job.puts(rounds)
    answer.gets
  end
end

def many(count, rounds)
  count.times { |k| eval("def f#{k}() = run(#{rounds}); f#{k}") }
end

$stdout.sync = true
puts "ready"
while $stdin.gets
  command, a, b = $_.split
  exec(File.readlink("/proc/self/exe"), "--disable-gems", $0, *ARGV) if command == "exec"
  send(command, a.to_i, b.to_i)
  puts "done"
end
