-- A range of the partition's channels: each one's name, whether it needs judging, and the meta fields that end ARGV.
local from, to, count, model, rows = take(), take(), take(), take(), {}
for i, channel in ipairs(call('ZRANGEBYLEX', key('channels'), from, to, 'LIMIT', 0, count)) do
  local fields = position < #ARGV and call('HMGET', key_of(channel, 'meta'), unpack(ARGV, position + 1)) or {}
  rows[i] = {channel, needs_judging(channel, model) and 1 or 0, unpack(fields)}
end
return rows
