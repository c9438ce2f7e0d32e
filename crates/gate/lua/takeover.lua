-- Closes a pool's keys of data format 1, and moves a page of their queue into today's.
--
-- KEYS 6 to 9: the old state, seats, reserved and queue. ARGV: the notice, the seconds for which it
-- stays, the most entries to move. Gives the entries moved, dropped as malformed, and left.
-- luacheck: read globals is_reservation is_indexed add_to_index
local old_state, old_seats, old_reserved, old_queue = unpack(KEYS, 6, 9)

-- Every script of format 1 uses one of these two keys as a hash before it writes, and so fails.
-- The deletion comes first, because a full Redis refuses a script only at its first write.
redis.call('UNLINK', old_state, old_seats, old_reserved)
redis.call('SET', old_state, ARGV[1], 'EX', ARGV[2])
redis.call('SET', old_reserved, ARGV[1], 'EX', ARGV[2])

local moved, dropped, left = 0, 0, 0
if redis.call('TYPE', old_queue).ok == 'stream' then
  for _, entry in ipairs(redis.call('XRANGE', old_queue, '-', '+', 'COUNT', ARGV[3])) do
    local fields = entry[2]
    if not is_reservation(fields) then
      dropped = dropped + 1
    elseif not is_indexed(fields[2]) then
      add_to_index(redis.call('XADD', KEYS[4], '*', unpack(fields, 1, math.min(#fields, 10))), fields)
      moved = moved + 1
    end
    redis.call('XDEL', old_queue, entry[1])
  end
  left = redis.call('XLEN', old_queue)
end
if left == 0 then redis.call('UNLINK', old_queue) end
return { moved, dropped, left }
