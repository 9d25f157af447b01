-- Wraps a script for the in-process store's journal. Gives the calls that it made, and then its reply.
local calls, real = {}, redis.call
local redis = {call = function(...)
  local command, reply = {...}, real(...)
  for i, part in ipairs(command) do
    if type(part) == 'number' then command[i] = string.format('%.17g', part) end
  end
  if command[1] == 'XADD' then command[3] = reply end
  if command[1] ~= 'HSETNX' or reply == 1 then calls[#calls + 1] = command end
  return reply
end}
local reply = (function()
SCRIPT
end)()
return {calls, reply}
