-- Removes the marks that a rewrite has covered, and holds off the next for replaced text. ARGV ends with the marks.
call('SET', key('rested'), 1, 'PX', take())
while position < #ARGV do
  local kind, mark = take(), take()
  if call('HGET', key('stale'), kind) == mark then call('HDEL', key('stale'), kind) end
end
return 1
