-- Every script starts with this. KEYS[1] is a partition's prefix and no real key, so while its slot migrates a Cluster
-- refuses the whole script, and none runs against half of the keys.
local call = redis.call

local function key(name) return KEYS[1] .. name end
local function key_of(channel, name) return KEYS[1] .. name .. ':' .. channel end

local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function whole(number) return string.format('%d', number) end

local position = 0
local function take()
  position = position + 1
  return ARGV[position]
end

-- The next command in ARGV: its name, a table of the channel, a count, and that many arguments.
local function run_next(channel)
  local start = position
  position = start + 3 + tonumber(ARGV[start + 3])
  return call(ARGV[start + 1], key_of(channel, ARGV[start + 2]), unpack(ARGV, start + 4, position))
end

-- Puts the channel at the back of its partition's queue, unless it is already there.
local function mark_ready(channel, topic)
  local last = call('ZRANGE', key('ready'), -1, -1, 'WITHSCORES')[2]
  call('ZADD', key('ready'), 'NX', whole((last or 0) + 1), channel)
  if topic and not last then call('SPUBLISH', topic, '') end
end

-- Notes that the append-only file holds text which was 'deleted' or 'replaced'.
local function mark_stale(kind) call('HSET', key('stale'), kind, table.concat(call('TIME'), '.')) end

-- Stored JSON is matched, not decoded: its keys come in a fixed order, and quotes within its strings are escaped.
local function unquote(json)
  return json and (string.find(json, '\\', 1, true) and cjson.decode(json) or string.sub(json, 2, -2))
end

local function parent_seq(channel, assignment)
  local parent = unquote(string.match(assignment, '^{"parent_id":(".-"),"thread_id":'))
  return parent and tonumber(call('HGET', key_of(channel, 'ids'), parent))
end

local has_expired = {}

-- An id that retention has dropped can be posted again. Its old replies are no replies to that later message.
local function without_later_parent(channel, seq, assignment)
  if has_expired[channel] == nil then has_expired[channel] = call('HGET', key_of(channel, 'meta'), 'first') ~= '1' end
  if assignment and has_expired[channel] and (parent_seq(channel, assignment) or 0) > seq then
    return '{"parent_id":null' .. string.match(assignment, ',"thread_id":.*')
  end
  return assignment
end

-- {seq, body, assignment}
local function row_of(channel, seq)
  local assignment = call('HGET', key_of(channel, 'assignments'), seq)
  local body = call('HGET', key_of(channel, 'bodies'), seq)
  return {tonumber(seq), body, without_later_parent(channel, tonumber(seq), assignment)}
end

-- The rows of a thread's index entries, up to the one that passes the limit in bytes.
local function rows_of(channel, members, count, bytes)
  local rows = {}
  for i = 1, math.min(#members, count) do
    if bytes <= 0 then break end
    rows[i] = row_of(channel, whole(tonumber(string.sub(members[i], -12))))
    bytes = bytes - #rows[i][2]
  end
  return rows
end

-- Whether a channel has messages that are new or changed since they were judged, or were judged by another model.
local function needs_judging(channel, model)
  local assigned, judged, stale, with =
    unpack(call('HMGET', key_of(channel, 'meta'), 'assigned', 'judged', 'stale', 'judging_with'))
  if assigned == '0' then return false end
  return judged ~= assigned or stale ~= '0' or (model ~= '' and with ~= model)
    or call('EXISTS', key_of(channel, 'unjudged')) == 1
end
