-- Among the next channels, finds those whose questions need judging. Gives them, and where to go on from, if anywhere.
local from, count, model = take(), tonumber(take()), take()
local channels, found = call('ZRANGEBYLEX', key('channels'), from, '+', 'LIMIT', 0, count), {}
for _, channel in ipairs(channels) do
  if needs_judging(channel, model) then found[#found + 1] = channel end
end
return {found, #channels == count and '(' .. channels[count]}
