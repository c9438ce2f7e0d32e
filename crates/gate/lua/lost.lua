-- Takes claims off the list of those that the queue has lost, and reads the next ones.
--
-- ARGV: how many to read; the claims to take off. Gives those that were still there, and the next.
-- luacheck: read globals is_claim
local taken, listed = {}, {}
for at = 2, #ARGV do
  if redis.call('ZREM', KEYS[5], ARGV[at]) == 1 then taken[#taken + 1] = ARGV[at] end
end
for _, claim in ipairs(redis.call('ZRANGE', KEYS[5], 0, ARGV[1] - 1)) do
  if is_claim(claim) then listed[#listed + 1] = claim else redis.call('ZREM', KEYS[5], claim) end
end
return { taken, listed }
