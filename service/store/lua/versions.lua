-- The version of each of the channels in ARGV.
local versions = {}
for i, channel in ipairs(ARGV) do versions[i] = call('HGET', key_of(channel, 'meta'), 'version') end
return versions
