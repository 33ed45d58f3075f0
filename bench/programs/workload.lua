-- Calls, tables, strings and sorting.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local sum = 0
for round = 1, 120 do
  local items = {}
  for i = 1, 2000 do items[i] = string.format("item-%d", i * 7919 % 2003) end
  table.sort(items)
  sum = sum + #table.concat(items, " "):gsub("m%-(%d+)", "<%1>") + fib(21)
  for i = 1, 5000 do sum = sum + math.floor(i / 3) + select("#", pcall(error, i)) end
end
print(sum)
