-- Stores and queues all of the messages, or none. `after` may be the seq that must be the channel's last, or '*' for any.
-- ARGV ends with an id and a body for each.
local channel, topic, new_generation, max_waiting, after = take(), take(), take(), tonumber(take()), take()
local meta, ids, bodies = key_of(channel, 'meta'), key_of(channel, 'ids'), key_of(channel, 'bodies')

-- Lua unpacks at most 8,000 values, so a batch goes in parts.
local function in_parts(action)
  for start = position + 1, #ARGV, 2000 do
    if action(start, math.min(start + 1999, #ARGV)) then return true end
  end
end

local function has_known(start, stop)
  local names = {}
  for i = start, stop, 2 do names[#names + 1] = ARGV[i] end
  for _, seq in ipairs(call('HMGET', ids, unpack(names))) do
    if seq then return true end
  end
end

if in_parts(has_known) then return {'known'} end
local generation, last, assigned, reordered = unpack(call('HMGET', meta, 'generation', 'last', 'assigned', 'reordered'))
last = tonumber(last or 0)
if after == '*' and not generation then return {'no_channel'} end
if (tonumber(after) or last) ~= last then return {'overtaken'} end
-- History that is being threaded again takes no poster's room.
if last - math.max(tonumber(assigned or 0), tonumber(reordered or 0)) + (#ARGV - position) / 2 > max_waiting then return {'full'} end

if not generation then
  generation = new_generation
  call('HSET', meta, 'generation', generation, 'first', 1, 'assigned', 0, 'version', generation, 'head', '0-0')
  call('ZADD', key('channels'), 0, channel)
end
local seq = last
in_parts(function(start, stop)
  local seqs, texts = {}, {}
  for i = start, stop, 2 do
    seq = seq + 1
    local at, number = i - start, whole(seq)
    seqs[at + 1], seqs[at + 2], texts[at + 1], texts[at + 2] = ARGV[i], number, number, ARGV[i + 1]
  end
  call('HSET', ids, unpack(seqs))
  call('HSET', bodies, unpack(texts))
end)
call('HSET', meta, 'last', whole(seq))
call('XADD', key_of(channel, 'inbox'), '*', 'post', whole(seq))
mark_ready(channel, topic)
return {tonumber(assigned or 0) < tonumber(reordered or 0) and 'behind_history' or 'stored', generation, last + 1}
