-- Clears a damaged pool: deletes the projection, and any other key of the wrong type. The queue's
-- entries stay, and so does their index, which names the claims if the queue itself is gone.
redis.call('UNLINK', KEYS[1], KEYS[2])
for at, kind in pairs({ [3] = 'hash', [4] = 'stream', [5] = 'zset' }) do
  if redis.call('TYPE', KEYS[at]).ok ~= kind then redis.call('UNLINK', KEYS[at]) end
end
