-- The next work of the channels at the front of the queue: a run of messages, or one change. It removes nothing.
local quota, budget, bytes = tonumber(take()), tonumber(take()), tonumber(take())
local channel_bytes, words_read = tonumber(take()), tonumber(take())

-- All that an edit reads: its message, its thread's row, and the thread's first messages if it is one of them.
local function edited(channel, change)
  local id = unquote(string.match(change, '^{"kind":"edit","target":(".-"),"text":'))
  local seq = id and call('HGET', key_of(channel, 'ids'), id)
  local row = seq and row_of(channel, seq)
  if not (row and row[3]) then return false end
  local thread = unquote(string.match(row[3], ',"thread_id":(".-"),"confidence":'))
  local from, to = '[' .. thread .. '\255', '(' .. thread .. '\255\255'
  local members = call('ZRANGEBYLEX', key_of(channel, 'members'), from, to, 'LIMIT', 0, words_read)
  local among = tonumber(string.sub(members[#members] or '0', -12)) >= row[1]
  local rows = among and rows_of(channel, members, words_read, math.huge)
  for _, each in ipairs(rows or {}) do bytes = bytes - #each[2] end
  return {row, call('HGET', key_of(channel, 'threads'), thread), rows}
end

local work = {}
for _, channel in ipairs(call('ZRANGE', key('ready'), 0, budget - 1)) do
  if budget <= 0 or bytes <= 0 then break end
  local meta = call(
    'HMGET', key_of(channel, 'meta'),
    'version', 'fingerprint', 'first', 'assigned', 'tally', 'time', 'suspect', 'overdue', 'reordered'
  )
  local assigned = tonumber(meta[4])
  local most = tonumber(meta[7] or 0) > assigned and 1 or quota
  local posts, bodies, change, room = {}, {}, false, channel_bytes
  for i, entry in ipairs(call('XRANGE', key_of(channel, 'inbox'), '-', '+', 'COUNT', most)) do
    local kind, value = unpack(entry[2])
    if kind ~= 'post' then
      local json = i == 1 and (call('HGET', key_of(channel, 'changes'), value) or '')
      change = json and {entry[1], value, json, edited(channel, json)}
      break
    end
    posts[i] = {entry[1], tonumber(value)}
    if posts[i][2] >= assigned + most then break end
  end
  local stored = key_of(channel, 'bodies')
  for seq = assigned + 1, math.min(#posts > 0 and posts[#posts][2] or 0, assigned + most) do
    if room <= 0 then break end
    bodies[#bodies + 1] = call('HGET', stored, whole(seq))
    room = room - #bodies[#bodies]
  end
  budget, bytes = budget - math.max(#bodies, 1), bytes - (channel_bytes - room)
  work[#work + 1] = {channel, meta, call('EXISTS', key_of(channel, 'anchors')), posts, bodies, change}
end
return {now_ms(), work}
