-- Takes the turn to rewrite. Given a refusal, which is empty after a success, it records that and prolongs the turn.
local milliseconds, refusal = take(), take()
if not refusal then return call('SET', key('rewriting'), 1, 'NX', 'PX', milliseconds) end
call('SET', key('rewriting'), 1, 'PX', milliseconds)
return call('HSET', key('meta'), 'rewrite_refusal', refusal)
