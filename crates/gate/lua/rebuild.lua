-- One step of replacing the projection. Reservations are left alone.
--
-- ARGV: the rebuild's token, the step's number, the time, how long a silent rebuild is respected;
-- the values; and on the last step a position and a floor. Gives 1, or 0 if it is not this step's
-- turn: another rebuild is under way, or this step has been sent twice or late.
-- luacheck: read globals argument values start_seats
local token, step, now, timeout = argument(), tonumber(argument()), argument(), tonumber(argument())
local store, position, floor = values(), argument(), argument()

local current = redis.call('HMGET', KEYS[1], 'token', 'step', 'touched')
if step == 0 then
  if current[1] and math.abs(tonumber(now) - tonumber(current[3])) < timeout then return 0 end
  redis.call('UNLINK', KEYS[1], KEYS[2])
  start_seats()
elseif current[1] ~= token or tonumber(current[2]) ~= step - 1 or redis.call('EXISTS', KEYS[2]) == 0 then
  return 0
end

store()
if position then
  redis.call('HSET', KEYS[1], 'position', position, 'floor', floor)
  redis.call('HDEL', KEYS[1], 'token', 'step', 'touched')
else
  redis.call('HSET', KEYS[1], 'token', token, 'step', step, 'touched', now)
end
return 1
