-- Adds to a channel's next order, which nothing reads until it is swapped in. It expires unless it is added to.
-- ARGV ends with a table, a field and a value for each entry.
local channel, token, seconds = take(), take(), take()
local function staged(name) return key_of(channel, 'staged_' .. token .. '_' .. name) end

while position < #ARGV do call('HSET', staged(take()), take(), take()) end
for _, name in ipairs({'ids', 'bodies', 'pins'}) do
  -- What is discarded may be the last copy of a text that was deleted meanwhile.
  if call('EXPIRE', staged(name), seconds) == 1 and seconds == '0' then mark_stale('deleted') end
end
return 1
