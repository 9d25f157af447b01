-- The rows of those of these seqs that are stored and assigned.
local channel, rows = take(), {}
while position < #ARGV do
  local row = row_of(channel, take())
  if row[2] and row[3] then rows[#rows + 1] = row end
end
return rows
