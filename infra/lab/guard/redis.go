package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/lockstep/lockstep/shared/storage/lease"
)

// The library would print to stderr the errors that it also returns.
var silence = sync.OnceFunc(logging.Disable)

// Redis runs the first three modes. It is not one of Lockstep's stores.
type Redis struct{ client *redis.Client }

// DialRedis connects to a redis:// or rediss:// URL, with a connection for each worker.
func DialRedis(ctx context.Context, url string, workers int) (*Redis, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		// The parser's own message could quote the password.
		return nil, errors.New("the Redis URL is not of the form redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE]")
	}
	options.PoolSize = workers
	options.MaxRetries = -1 // A command that the client repeated would be a second call.
	options.ReadTimeout, options.ContextTimeoutEnabled = writeTimeout, true
	silence()
	client := redis.NewClient(options)
	if err := client.Ping(ctx).Err(); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to Redis: %w", err), client.Close())
	}
	return &Redis{client: client}, nil
}

// Close ends the connections.
func (r *Redis) Close() error { return r.client.Close() }

// Modes implements Backend.
func (*Redis) Modes() []Mode { return []Mode{Naive, Lock, Atomic} }

// Scratch implements Backend.
func (r *Redis) Scratch(mode Mode, options Options) (Token, func(context.Context) error, error) {
	cells := &redisCells{client: r.client, prefix: "lab#" + rand.Text() + ":", delay: options.Delay}
	return handmade{cells: cells, mode: mode, deleteFirst: options.DeleteFirst}, cells.remove, nil
}

// swapScript takes the old text, the new one and a lifetime; "" stands for no key.
var swapScript = redis.NewScript(`
if (redis.call("GET", KEYS[1]) or "") ~= ARGV[1] then return 0 end
if ARGV[2] == "" then redis.call("DEL", KEYS[1]) else redis.call("SET", KEYS[1], ARGV[2], "PX", ARGV[3]) end
return 1`)

type redisCells struct {
	client *redis.Client
	prefix string
	delay  time.Duration
	used   sync.Map // of keys
}

func (c *redisCells) key(name string) string {
	c.used.LoadOrStore(c.prefix+name, nil)
	return c.prefix + name
}

func (e entry) text() string {
	if e == (entry{}) {
		return ""
	}
	return fmt.Sprintf("%d %s", e.Version, e.Value)
}

func (c *redisCells) read(ctx context.Context, name string) (current entry, err error) {
	text, err := c.client.Get(ctx, c.key(name)).Result()
	if err == nil {
		_, err = fmt.Sscan(text, &current.Version, &current.Value)
	}
	if err != nil && !errors.Is(err, redis.Nil) {
		return entry{}, err
	}
	return current, Sleep(ctx, c.delay)
}

func (c *redisCells) write(ctx context.Context, name string, next entry) error {
	ctx, cancel := uncancelled(ctx)
	defer cancel()
	if next == (entry{}) {
		return c.client.Del(ctx, c.key(name)).Err()
	}
	return c.client.Set(ctx, c.key(name), next.text(), scratchLifetime).Err()
}

func (c *redisCells) swap(ctx context.Context, name string, old, next entry) (bool, error) {
	return c.swapText(ctx, c.key(name), old.text(), next.text())
}

func (c *redisCells) swapText(ctx context.Context, key, old, next string) (bool, error) {
	ctx, cancel := uncancelled(ctx)
	defer cancel()
	return swapScript.Run(ctx, c.client, []string{key}, old, next, scratchLifetime.Milliseconds()).Bool()
}

// ifFree takes the lock with SET NX PX, and releases it only if it is still ours.
func (c *redisCells) ifFree(ctx context.Context, name string, work func(context.Context) error) (bool, error) {
	key, owner := c.key(name+":lock"), rand.Text()
	held, stop := context.WithTimeout(ctx, leaseTerm*2/3)
	defer stop()
	taking, cancel := uncancelled(ctx)
	defer cancel()
	switch err := c.client.Do(taking, "SET", key, owner, "NX", "PX", leaseTerm.Milliseconds()).Err(); {
	case errors.Is(err, redis.Nil):
		return false, nil
	case err != nil:
		return false, err
	}
	workErr := work(held)
	released, err := c.swapText(ctx, key, owner, "")
	if err == nil && !released {
		err = lease.ErrLost
	}
	return true, errors.Join(workErr, err)
}

func (c *redisCells) remove(ctx context.Context) error {
	for key := range c.used.Range {
		if err := c.client.Del(ctx, key.(string)).Err(); err != nil {
			return err
		}
	}
	return nil
}
