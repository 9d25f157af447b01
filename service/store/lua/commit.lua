-- Writes a round's results, for each channel whose version is the one that the worker read. Nothing is written without
-- the lease. Gives the number of channels that still have work, and whether each was written.
local lease, topic, version = take(), take(), take()
if call('GET', key('lease')) ~= lease then return false end

local removes = {delete = 'deleted', erase = 'deleted', edit = 'replaced', expire = 'replaced', thread = 'replaced'}
local written, notices = {}, {}
while position < #ARGV do
  local channel, expected, assigned, time = take(), take(), take(), take()
  local token, outcome, news, length = take(), take(), take(), tonumber(take())
  local meta, stop = key_of(channel, 'meta'), position + length
  local found, generation, previous = unpack(call('HMGET', meta, 'version', 'generation', 'head'))
  local current = found == expected
  written[#written + 1] = current and 1 or 0
  if current then
    local change = token ~= '' and call('HGET', key_of(channel, 'changes'), token)
    local removed = change and removes[string.match(change, '^{"kind":"(%a+)"')]
    if removed then mark_stale(removed) end
    local head = previous
    while position < stop do
      if ARGV[position + 1] == 'XADD' then head = run_next(channel) else run_next(channel) end
    end
    call('HSET', meta, 'version', version, 'head', head, 'assigned', assigned, 'time', time)
    if token ~= '' then call('SET', key_of(token, 'outcome'), outcome, 'EX', 300) end
    call('ZREM', key('ready'), channel)
    if call('XLEN', key_of(channel, 'inbox')) > 0 then mark_ready(channel) end
    notices[#notices + 1] = table.concat({channel, generation, previous, assigned, news}, '\254')
  end
  position = stop
end
if #notices > 0 then call('SPUBLISH', topic, table.concat(notices, '\255')) end
return {call('ZCARD', key('ready')), written}
