-- Notes a node's heartbeat in the hash KEYS[1], and drops the nodes that have gone quiet.
--
-- ARGV: the node, its heartbeat's number, the seconds for which a node is kept, the most nodes.
-- Gives the other nodes, each followed by its heartbeat's number.
local node, kept_s, most = ARGV[1], tonumber(ARGV[3]), tonumber(ARGV[4])
local now, others = tonumber(redis.call('TIME')[1]), {}
if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then redis.call('UNLINK', KEYS[1]) end

redis.call('HSET', KEYS[1], node, ARGV[2] .. ' ' .. now)
redis.call('EXPIRE', KEYS[1], kept_s)
local fields = redis.call('HGETALL', KEYS[1])
for at = 1, #fields, 2 do
  if fields[at] ~= node then
    local beat, noted = fields[at + 1]:match('^(%d+) (%d+)$')
    if beat and fields[at]:find('^%d+$') and math.abs(now - noted) <= kept_s and #others < 2 * (most - 1) then
      others[#others + 1] = fields[at]
      others[#others + 1] = beat
    else
      redis.call('HDEL', KEYS[1], fields[at])
    end
  end
end
return others
