-- Makes the staged order the channel's, as a new generation in which every message waits for a worker. Refuses if the
-- channel has had anything but posts since it was read. ARGV ends with the tables to drop.
local channel, token, work_topic, news_topic = take(), take(), take(), take()
local generation, changes, last, size, pins = take(), take(), take(), tonumber(take()), tonumber(take())
local meta = key_of(channel, 'meta')
local function staged(name) return key_of(channel, 'staged_' .. token .. '_' .. name) end

local now = call('HMGET', meta, 'generation', 'changes', 'last', 'origin', 'import_prefix')
if now[1] == token then return 'swapped' end
if now[1] ~= generation or (now[2] or '') ~= changes then return 'changed' end
if now[3] ~= last then return 'behind' end
local sizes = {{'ids', size}, {'bodies', size}, {'pins', pins}}
for _, each in ipairs(sizes) do
  if call('HLEN', staged(each[1])) ~= each[2] then return 'changed' end
end

while position < #ARGV do call('UNLINK', key_of(channel, take())) end
for _, each in ipairs(sizes) do
  if each[2] > 0 then
    call('RENAME', staged(each[1]), key_of(channel, each[1]))
    call('PERSIST', key_of(channel, each[1]))
  end
end
call('HSET', meta, 'generation', token, 'version', token, 'first', 1, 'assigned', 0, 'head', '0-0')
call('HSET', meta, 'last', whole(size), 'reordered', whole(size))
if now[4] then call('HSET', meta, 'origin', now[4]) end
if now[5] then call('HSET', meta, 'import_prefix', now[5]) end
call('XADD', key_of(channel, 'inbox'), '*', 'post', whole(size))
call('SPUBLISH', news_topic, table.concat({channel, generation, '0-0', '0', '0'}, '\254'))
mark_ready(channel, work_topic)
return 'swapped'
