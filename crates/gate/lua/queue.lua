-- Reads the queue, first mending its index if the two disagree. Claims that only the index had are
-- put in `lost`, where they outlast the node that found them.
--
-- ARGV: the stream id to read from; how many entries; '1' to mend in any case; entries to drop.
-- Gives the position, the queue's birth, its length, the number of lost claims, the number of
-- entries dropped as malformed, and the entries.
-- luacheck: read globals is_claim is_reservation add_to_index
local lost, dropped = redis.call('ZCARD', KEYS[5]), 0
for at = 4, #ARGV do dropped = dropped + redis.call('XDEL', KEYS[4], ARGV[at]) end
local queued = redis.call('XLEN', KEYS[4])

if ARGV[3] == '1' or queued ~= tonumber(redis.call('HGET', KEYS[3], 'n') or 0) then
  local before, seen = redis.call('HKEYS', KEYS[3]), {}
  redis.call('DEL', KEYS[3])
  for _, entry in ipairs(redis.call('XRANGE', KEYS[4], '-', '+')) do
    local id, fields = entry[1], entry[2]
    local sound = is_reservation(fields)
    if sound and not seen[fields[2]] then
      seen[fields[2]] = true
      add_to_index(id, fields)
    else
      queued = queued - redis.call('XDEL', KEYS[4], id)
      if not sound then dropped = dropped + 1 end
    end
  end
  for _, field in ipairs(before) do
    local claim = field:match('^c:(.*)')
    if claim and not seen[claim] and is_claim(claim) then lost = lost + redis.call('ZADD', KEYS[5], 0, claim) end
  end
end

-- When the queue was first read. It is kept as the name of a consumer group, which is lost exactly
-- when the stream is. A full or read-only Redis refuses to make one, and must still be read.
local function birth()
  local groups = redis.pcall('XINFO', 'GROUPS', KEYS[4])
  if groups.err and not groups.err:find('no such key') then return false end
  for _, group in ipairs(groups) do
    if group[2]:find('^born:') then return group[2] end
  end
  local name = 'born:' .. table.concat(redis.call('TIME'), '.')
  return redis.pcall('XGROUP', 'CREATE', KEYS[4], name, '$', 'MKSTREAM').ok and name or false
end

local position = redis.call('EXISTS', KEYS[2]) == 1 and redis.call('HGET', KEYS[1], 'position')
local entries = redis.call('XRANGE', KEYS[4], ARGV[1], '+', 'COUNT', ARGV[2])
return { position, birth(), queued, lost, dropped, entries }
