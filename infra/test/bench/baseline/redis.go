package main

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// handMade is the usual service: one script for each call, with limits on sends and guesses.
type handMade struct{ client *redis.Client }

var (
	issueScript = redis.NewScript(`
		if redis.call('HINCRBY', KEYS[1], 'sends', 1) > 5 then return redis.error_reply('rate limited') end
		redis.call('HSET', KEYS[1], 'code', ARGV[1])
		return redis.call('EXPIRE', KEYS[1], 300)`)
	verifyScript = redis.NewScript(`
		local held = redis.call('HMGET', KEYS[1], 'code', 'guesses')
		if not held[1] then return redis.error_reply('not issued') end
		if tonumber(held[2] or 0) >= 5 then return redis.error_reply('locked') end
		if held[1] == ARGV[1] then return redis.call('DEL', KEYS[1]) end
		redis.call('HINCRBY', KEYS[1], 'guesses', 1)
		return redis.error_reply('mismatch')`)
)

// openRedis has a connection for every caller, so that all of them can share one fsync.
func openRedis(address string) handMade {
	return handMade{redis.NewClient(&redis.Options{Addr: address, PoolSize: 128, MinIdleConns: 64})}
}

func (h handMade) issue(ctx context.Context, subject, code string) error {
	return issueScript.Run(ctx, h.client, []string{"code:" + subject}, code).Err()
}

func (h handMade) verify(ctx context.Context, subject, code string) error {
	return verifyScript.Run(ctx, h.client, []string{"code:" + subject}, code).Err()
}
