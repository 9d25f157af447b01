-- How far a channel's questions are judged. With a topic, it queues a step of judging if one is needed and none waits.
local channel, model, topic = take(), take(), take()
local meta, inbox, flagged = key_of(channel, 'meta'), key_of(channel, 'inbox'), key_of(channel, 'unjudged')
local generation, last, assigned, judged, stale, judge, entry, reordered =
  unpack(call('HMGET', meta, 'generation', 'last', 'assigned', 'judged', 'stale', 'judge', 'judge_entry', 'reordered'))
if not generation then return false end

local queued = entry and call('XRANGE', inbox, entry, entry)[1]
if topic and not queued and needs_judging(channel, model) then
  call('HSET', meta, 'judge_entry', call('XADD', inbox, '*', 'change', 'judge'))
  mark_ready(channel, topic)
end
local function flagged_at(place) return tonumber(call('ZRANGE', flagged, place, place, 'WITHSCORES')[2] or 0) end
return {
  generation, tonumber(last), tonumber(assigned), tonumber(judged or assigned), tonumber(judged and (stale or 0) or assigned),
  flagged_at(0), flagged_at(-1), judge and 1 or 0, queued and 1 or 0, call('EXISTS', key('lease')),
  tonumber(reordered or 0)
}
