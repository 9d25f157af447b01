-- The partition's marks of removed text, if a rewrite is due for them.
local hurried, stale = take() == '1', key('stale')
local due = hurried or call('HEXISTS', stale, 'deleted') == 1 or call('EXISTS', key('rested')) == 0
return due and call('HGETALL', stale) or {}
