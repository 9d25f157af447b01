-- Makes the staged order the channel's, as a new generation in which every message waits for a worker, and behind them
-- the staged changes. Refuses if the channel has had anything but posts since `head`. ARGV ends with the tables to drop.
local channel, token, work_topic, news_topic = take(), take(), take(), take()
local generation, first, head, last = take(), take(), take(), take()
local size, changes = tonumber(take()), tonumber(take())
local meta, inbox = key_of(channel, 'meta'), key_of(channel, 'inbox')
local function staged(name) return key_of(channel, 'staged_' .. token .. '_' .. name) end

local now = call('HMGET', meta, 'generation', 'first', 'last', 'origin', 'import_prefix')
if now[1] == token then return 'swapped' end
if now[1] ~= generation or now[2] ~= first then return 'changed' end
for _, event in ipairs(call('XRANGE', key_of(channel, 'feed'), '(' .. head, '+')) do
  if event[2][2] ~= 'message' and event[2][2] ~= 'question' then return 'changed' end
end
if call('HLEN', key_of(channel, 'changes')) > 0 then return 'changed' end
if now[3] ~= last then return 'behind' end
local whole_stage = call('HLEN', staged('ids')) == size and call('HLEN', staged('bodies')) == size
if not whole_stage or call('HLEN', staged('changes')) ~= changes then return 'changed' end

while position < #ARGV do call('UNLINK', key_of(channel, take())) end
for _, name in ipairs(changes > 0 and {'ids', 'bodies', 'changes'} or {'ids', 'bodies'}) do
  call('RENAME', staged(name), key_of(channel, name))
  call('PERSIST', key_of(channel, name))
end
call('HSET', meta, 'generation', token, 'version', token, 'first', 1, 'assigned', 0, 'last', whole(size), 'head', '0-0')
if now[4] then call('HSET', meta, 'origin', now[4]) end
if now[5] then call('HSET', meta, 'import_prefix', now[5]) end
call('XADD', inbox, '*', 'post', whole(size))
for number = 1, changes do call('XADD', inbox, '*', 'change', token .. whole(number)) end
call('SPUBLISH', news_topic, table.concat({channel, '-', '0-0', '0', '0'}, '\254'))
mark_ready(channel, work_topic)
return 'swapped'
