-- A small service that never ends, for `make demo`: it prices and formats orders.
local function discount(order)
  if order.coupon then return 0.8 end
  return order.quantity > 40 and 0.95 or 1
end

local function price(order)
  local total = 0
  for _, item in ipairs(order.items) do total = total + item.cents * order.quantity end
  return total * discount(order)
end

local function receipt(order)
  return string.format("order %d: %.2f", order.id, price(order) / 100)
end

local function new_order(id)
  local items = {}
  for i = 1, id % 7 + 1 do items[i] = { cents = 100 + id % 900 } end
  return { id = id, items = items, quantity = id % 50, coupon = id % 31 == 0 or nil }
end

local function serve(first)
  for id = first, first + 20000 do receipt(new_order(id)) end
end

for first = 1, math.huge, 20000 do
  serve(first)
  -- As a deploy would, make LuaJIT compile afresh: once warm it has no exits left to show.
  if jit then jit.flush() end
end
