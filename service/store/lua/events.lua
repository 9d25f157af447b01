-- The feed past a cursor: {generation, why history is missing, start, end, whether there is more, events, threads}.
local channel, generation, after, only, count, bytes = take(), take(), take(), take(), tonumber(take()), take()
local feed = key_of(channel, 'feed')
local current, floor = unpack(call('HMGET', key_of(channel, 'meta'), 'generation', 'floor'))

local gap = false
if generation ~= '' and generation ~= current then
  local same_channel = current and string.sub(current, 1, 8) == string.sub(generation, 1, 8)
  gap, after = same_channel and 'reordered' or 'channel_deleted', '0-0'
end
local latest = after ~= '0-0' and call('XREVRANGE', feed, after, '-', 'COUNT', 1)[1]
local start = latest and latest[1] or floor or '0-0'
-- A cursor that names no event lies before what is kept, or among events that Redis has lost.
if after ~= '+' and after ~= start then gap = gap or (floor and not latest and 'expired') or 'lost' end

local entries = call('XRANGE', feed, '(' .. start, '+', 'COUNT', count)
local events, threads, sizes, stop, more = {}, {}, {}, start, #entries == count
bytes = tonumber(bytes)

-- The size of a thread's row, which every frame of that thread repeats.
local function include(thread)
  if thread ~= '' and not sizes[thread] then
    local row = call('HGET', key_of(channel, 'threads'), thread)
    sizes[thread] = row and #row or 0
    if row then threads[#threads + 1] = row end
  end
  return sizes[thread] or 0
end

for _, entry in ipairs(entries) do
  if bytes <= 0 then
    more = true
    break
  end
  local _, kind, _, seq, _, thread, _, source, _, details, _, left = unpack(entry[2])
  stop = entry[1]
  if only == '' or only == thread or only == source then
    local number, body, assignment = unpack(row_of(channel, seq))
    local first = kind == 'message' and call('HGET', key_of(channel, 'first_assignments'), seq)
    first = without_later_parent(channel, number, first)
    events[#events + 1] = {stop, kind, number, thread, source, details, left or false, body, assignment, first}
    bytes = bytes - #details - (body and #body or 0) - include(thread) - include(source)
  end
end
return {current, gap, start, stop, more, events, threads}
