-- Queues a change behind the channel's messages. The inbox holds only its token, as a stream keeps deleted bytes.
local channel, topic, token, change, message_id, max_waiting = take(), take(), take(), take(), take(), take()
local changes = key_of(channel, 'changes')

if call('EXISTS', key_of(channel, 'meta')) == 0 then return {'no_channel'} end
if call('HEXISTS', changes, token) == 0 and call('EXISTS', key_of(token, 'outcome')) == 0 then
  if message_id ~= '' and call('HEXISTS', key_of(channel, 'ids'), message_id) == 0 then return {'no_message'} end
  if call('HLEN', changes) >= tonumber(max_waiting) then return {'full'} end
  call('HSET', changes, token, change)
  call('HINCRBY', key_of(channel, 'meta'), 'changes', 1)
  call('XADD', key_of(channel, 'inbox'), '*', 'change', token)
  mark_ready(channel, topic)
end
return {'queued'}
