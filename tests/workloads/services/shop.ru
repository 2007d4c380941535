# For puma: a request calls `handle` once, and is answered with the worker's PID. A worker ends
# itself after so many requests, as a killer of workers that have grown would have it.
module Shop
  def self.handle() = Process.pid.to_s
end

served = 0
run(lambda do |environment|
  last = (served += 1) == Integer(ENV.fetch("REQUESTS"))
  environment["rack.after_reply"] << -> { Process.kill(:TERM, Process.pid) } if last
  [200, {}, [Shop.handle]]
end)
