-- Erases a channel. ARGV ends with the names of its tables.
local channel, topic = take(), take()
if call('ZREM', key('channels'), channel) == 0 then return 0 end
call('ZREM', key('ready'), channel)
while position < #ARGV do call('UNLINK', key_of(channel, take())) end
mark_stale('deleted')
call('SPUBLISH', topic, table.concat({channel, '-', '0-0', '0', '0'}, '\254'))
return 1
