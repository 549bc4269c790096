// Package redis sets the passwords of Redis and Valkey ACL users.
//
// The hashes have no salt, so a version has to fence. It is kept in the user, as
// a stamp among the hashes. ACL SETUSER fails as a whole if a hash that it removes
// is missing, so one command compares and sets both. That needs no key, and works
// on a replica.
package redis

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// The library would print to stderr the errors that it also returns.
var silence = sync.OnceFunc(logging.Disable)

// Target is one server.
type Target struct {
	config   target.Config
	endpoint target.Endpoint
	options  redis.Options
	current  atomic.Pointer[redis.Client]
}

// Open prepares a target, without connecting.
func Open(config target.Config, endpoint target.Endpoint, dial target.Dial) (target.Driver, error) {
	silence()
	t := &Target{config: config, endpoint: endpoint, options: redis.Options{
		Addr: endpoint.Address(), Username: endpoint.User, Password: config.Secret,
		Dialer: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil || endpoint.TLS == nil {
				return conn, err
			}
			return endpoint.Secure(ctx, conn)
		},
		OnConnect: func(ctx context.Context, conn *redis.Conn) error {
			// Without a password the library does not log in, and so would act as default.
			if endpoint.User == "" || config.Secret != "" {
				return nil
			}
			return conn.AuthACL(ctx, endpoint.User, "").Err()
		},
		Protocol: 2, DisableIdentity: true, MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		MaxRetries: -1, DialerRetries: 1,
		ContextTimeoutEnabled: true, DialTimeout: config.Timeout(), ReadTimeout: config.Timeout(),
		PoolSize: target.DefaultMaxCalls, ConnMaxIdleTime: time.Minute,
	}}
	t.current.Store(t.newClient())
	return t, nil
}

func (t *Target) newClient() *redis.Client { return redis.NewClient(new(t.options)) }

func (t *Target) client() *redis.Client { return t.current.Load() }

// reconnectIfLate replaces the client after a timeout, since its other connections may
// have gone silent too, and the library cannot drop them. Calls under way may finish.
func (t *Target) reconnectIfLate(ctx context.Context, used *redis.Client) {
	// A socket's deadline can pass a moment before the context's does.
	if deadline, bounded := ctx.Deadline(); !bounded || time.Now().Before(deadline) {
		return
	}
	next := t.newClient()
	if !t.current.CompareAndSwap(used, next) {
		_ = next.Close()
		return
	}
	time.AfterFunc(t.config.Timeout(), func() { _ = used.Close() })
}

// Close ends the connections.
func (t *Target) Close() { _ = t.client().Close() }

// Deliver brings the user to the delivery's version, and has the server save it.
func (t *Target) Deliver(ctx context.Context, delivery target.Delivery) error {
	defer t.reconnectIfLate(ctx, t.client())
	if err := target.DeliverFenced(ctx, t, delivery); err != nil {
		return err
	}
	// Saving even when nothing was written mends an attempt that broke off here.
	command := saveCommands[t.config.Settings.Persist]
	if command == nil {
		return nil
	}
	err := classify(t.client().Do(ctx, command...).Err())
	if _, refused := errors.AsType[*target.Refusal](err); refused {
		return target.Rejected("the password is set but cannot be saved, so a restart would bring the old one back: %v", err)
	}
	return err
}

var saveCommands = map[string][]any{
	wire.PersistACLFile: {"ACL", "SAVE"},
	wire.PersistConfig:  {"CONFIG", "REWRITE"},
}

// Inspect reads the user's hashes.
func (t *Target) Inspect(ctx context.Context, userID string) (target.Stored, error) {
	defer t.reconnectIfLate(ctx, t.client())
	if userID == t.self() {
		return target.Stored{}, target.ErrOwnAccount
	}
	hashes, err := t.read(ctx, userID)
	if err != nil {
		return target.Stored{}, err
	}
	// Whoever may edit users can take every other right.
	superuser, err := t.may(ctx, userID, "ACL", "SETUSER", userID)
	if superuser {
		return target.Stored{}, target.ErrSuperuser
	}
	return hashes.holding(), err
}

// Replace sets the password and the version if the user still holds expect.
func (t *Target) Replace(ctx context.Context, userID string, expect target.Stored, next verifier.Verifier, version int64) error {
	held, err := t.readExpecting(ctx, userID, expect)
	if err == nil && !slices.ContainsFunc(held, isStamp) {
		// The absence of a stamp cannot be asserted, so the user gets one first. If
		// a later version has landed meanwhile, the second reading shows it.
		if err = t.swap(ctx, userID, held, append(slices.Clone(held), newStamp(0))); err == nil {
			held, err = t.readExpecting(ctx, userID, expect)
		}
	}
	if err != nil {
		return err
	}
	return t.swap(ctx, userID, held, hashes{next.Value, newStamp(version)})
}

func (t *Target) swap(ctx context.Context, userID string, remove, add hashes) error {
	command := []any{"ACL", "SETUSER", userID}
	for _, hash := range remove {
		command = append(command, "!"+hash)
	}
	for _, hash := range add {
		command = append(command, "#"+hash)
	}
	err := t.client().Do(ctx, command...).Err()
	if err != nil && strings.Contains(err.Error(), "trying to remove from the user does not exist") {
		return target.ErrChanged
	}
	return classify(err)
}

func (t *Target) readExpecting(ctx context.Context, userID string, expect target.Stored) (hashes, error) {
	held, err := t.read(ctx, userID)
	if err == nil && held.holding() != expect {
		return nil, target.ErrChanged
	}
	return held, err
}

func (t *Target) read(ctx context.Context, userID string) (hashes, error) {
	fields, err := t.client().Do(ctx, "ACL", "GETUSER", userID).Slice()
	if errors.Is(err, redis.Nil) {
		return nil, target.ErrNoAccount
	}
	if err != nil {
		return nil, classify(err)
	}
	for pair := range slices.Chunk(fields, 2) {
		if pair[0] == "passwords" {
			return redis.NewCmdResult(pair[len(pair)-1], nil).StringSlice()
		}
	}
	return nil, target.Rejected("the server does not show a user's passwords")
}

// may asks whether a user could run a command, without running it.
func (t *Target) may(ctx context.Context, user string, command ...any) (bool, error) {
	verdict, err := t.client().ACLDryRun(ctx, user, command...).Result()
	return verdict == "OK", classify(err)
}

func (t *Target) self() string {
	if t.endpoint.User == "" {
		return "default"
	}
	return t.endpoint.User
}

var transientErrors = []string{"LOADING", "BUSY", "TRYAGAIN", "MASTERDOWN", "CLUSTERDOWN", "max number of clients"}

func classify(err error) error {
	_, said := errors.AsType[redis.Error](err)
	if !said || slices.ContainsFunc(transientErrors, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }) {
		return err
	}
	return target.Rejected("%v", err)
}
