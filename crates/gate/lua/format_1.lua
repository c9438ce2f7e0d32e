-- Says whose a pool's keys of data format 1 are. KEYS[1] is their `state`.
--
-- Gives their position, and the notice that a takeover has left in its place; either may be nil.
local kind = redis.call('TYPE', KEYS[1]).ok
return {
  kind == 'hash' and redis.call('HGET', KEYS[1], 'position'),
  kind == 'string' and redis.call('GETRANGE', KEYS[1], 0, 999),
}
