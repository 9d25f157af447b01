-- A range of the partition's channels, each with all that tells whether an index of it is up to date.
local rows = {}
for i, channel in ipairs(call('ZRANGEBYLEX', key('channels'), take(), take(), 'LIMIT', 0, take())) do
  local generation, head, judge, first, assigned, last =
    unpack(call('HMGET', key_of(channel, 'meta'), 'generation', 'head', 'judge', 'first', 'assigned', 'last'))
  rows[i] = {channel, generation, head, judge or '', first, assigned, last, needs_judging(channel, '') and '1' or '0'}
end
return rows
