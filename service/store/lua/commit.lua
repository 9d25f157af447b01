-- Writes a round's results, for each channel whose version is the one that the worker read. Nothing is written without
-- the lease. Gives the number of channels that still have work, and whether each was written.
local lease, topic, version = take(), take(), take()
if call('GET', key('lease')) ~= lease then return false end

local written, notices = {}, {}
while position < #ARGV do
  local channel, expected, assigned, time = take(), take(), take(), take()
  local token, outcome, news, length = take(), take(), take(), tonumber(take())
  local meta, stop = key_of(channel, 'meta'), position + length
  local found, generation, previous, removed = unpack(call('HMGET', meta, 'version', 'generation', 'head', 'removed'))
  local current = found == expected
  written[#written + 1] = current and 1 or 0
  if current then
    local change = token ~= '' and call('HGET', key_of(channel, 'changes'), token)
    local head = previous
    while position < stop do
      if ARGV[position + 1] == 'XADD' then head = run_next(channel) else run_next(channel) end
    end
    call('HSET', meta, 'version', version, 'head', head, 'assigned', assigned, 'time', time)
    local action = change and string.match(change, '^{"kind":"(%a+)"')
    if action and action ~= 'correct' then
      local kind = (action == 'delete' or action == 'erase') and 'deleted' or 'replaced'
      mark_stale(kind)
      removed = removed == 'deleted' and removed or kind
      call('HSET', meta, 'removed', removed)
    end
    -- A question's title may quote removed text until it has been judged again.
    if removed and call('EXISTS', key_of(channel, 'unjudged')) == 0 then
      mark_stale(removed)
      call('HDEL', meta, 'removed')
    end
    if token ~= '' then call('SET', key_of(token, 'outcome'), outcome, 'EX', 300) end
    call('ZREM', key('ready'), channel)
    if call('XLEN', key_of(channel, 'inbox')) > 0 then mark_ready(channel) end
    notices[#notices + 1] = table.concat({channel, generation, previous, assigned, news}, '\254')
  end
  position = stop
end
if #notices > 0 then call('SPUBLISH', topic, table.concat(notices, '\255')) end
return {call('ZCARD', key('ready')), written}
