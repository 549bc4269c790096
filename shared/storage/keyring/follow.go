package keyring

import (
	"context"
	"crypto/subtle"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// SealingKeyTTL is how long a node seals under a key before it asks the store again.
	SealingKeyTTL = 5 * time.Second

	// maxAge is how long a retired key can go on opening records on a node.
	maxAge = 5 * time.Minute
	// reloadGap is the least time between reloads that unknown keys cause.
	reloadGap     = time.Second
	reloadTimeout = 3 * time.Second
)

// Source fetches the text of a keyring from where it is kept.
type Source func(ctx context.Context) ([]byte, error)

// follower is what a keyring needs to keep up with a rotation. All its work is
// done inside callers' own calls, because Lambda freezes background goroutines.
type follower struct {
	source  Source
	sealing atomic.Pointer[sealingKey]
	// reading is a lock on reads of the source. It is a channel so that simulated time can
	// pass while callers wait for it.
	reading   chan struct{}
	lastRead  atomic.Pointer[read]
	sealingMu sync.Mutex
}

type read struct {
	began time.Time
	err   error
}

type sealingKey struct {
	id      string
	askedAt time.Time
}

// Load reads a keyring that follows its source: it reads it again on finding an unknown
// key, and when its copy is five minutes old. While the source is unreachable or
// damaged, the keys already read go on working.
func Load(ctx context.Context, source Source) (*Keyring, error) {
	began := time.Now()
	text, err := source(ctx)
	if err != nil {
		return nil, err
	}
	ring, err := Parse(text)
	if err != nil {
		return nil, err
	}
	ring.follower = &follower{source: source, reading: make(chan struct{}, 1)}
	ring.follower.lastRead.Store(&read{began: began})
	return ring, nil
}

// RefreshSealingKey makes Seal use the key that ask names; "" stands for a store that
// has none yet. It asks only if the last answer is older than SealingKeyTTL, and never
// for a keyring that came from Parse, which cannot learn of new keys.
func (k *Keyring) RefreshSealingKey(ctx context.Context, ask func(context.Context) (string, error)) error {
	f := k.follower
	if f == nil {
		return nil
	}
	if last := f.sealing.Load(); last != nil && within(last.askedAt, SealingKeyTTL) {
		return nil
	}
	askedAt := time.Now()
	id, err := ask(ctx)
	if err != nil || id == "" {
		return err
	}
	f.sealingMu.Lock()
	defer f.sealingMu.Unlock()
	if last := f.sealing.Load(); last == nil || !last.askedAt.After(askedAt) {
		f.sealing.Store(&sealingKey{id: id, askedAt: askedAt})
	}
	return nil
}

// ExpireSealingKey makes the next RefreshSealingKey ask again. Call it after changing
// the store's key.
func (k *Keyring) ExpireSealingKey() {
	if k.follower == nil {
		return
	}
	if last := k.follower.sealing.Load(); last != nil {
		k.follower.sealing.Store(&sealingKey{id: last.id})
	}
}

// reloadFor reads the source again if that is needed to use the key id.
func (k *Keyring) reloadFor(id string) error {
	f := k.follower
	if k.keys.Load().byID[id] != nil {
		k.reloadIfOld()
		return nil
	}
	// Only a read that begins from now on is sure to show the key. So a caller
	// who comes too soon after another read waits out the gap; it is not refused.
	missedAt := time.Now()
	f.reading <- struct{}{}
	defer func() { <-f.reading }()
	if k.keys.Load().byID[id] != nil {
		return nil
	}
	last := f.lastRead.Load()
	if last.began.After(missedAt) {
		return last.err
	}
	time.Sleep(reloadGap - time.Since(last.began))
	return k.reload()
}

func (k *Keyring) reloadIfOld() {
	f := k.follower
	if within(f.lastRead.Load().began, maxAge) {
		return
	}
	select {
	case f.reading <- struct{}{}:
		_ = k.reload() // The loaded keys still work, and the store says which to seal under.
		<-f.reading
	default:
	}
}

func (k *Keyring) reload() (err error) {
	began := time.Now()
	defer func() { k.follower.lastRead.Store(&read{began: began, err: err}) }()
	// Other callers wait for this read, so it does not end with any one request.
	ctx, cancel := context.WithTimeout(context.Background(), reloadTimeout)
	defer cancel()
	text, err := k.follower.source(ctx)
	if err != nil {
		return err
	}
	keys, err := parseKeys(text)
	if err != nil {
		return err
	}
	for id, known := range k.keys.Load().byID {
		if key := keys.byID[id]; key != nil && subtle.ConstantTimeCompare(key, known) == 0 {
			return fmt.Errorf("key %s has changed, so this is another deployment's keyring", id)
		}
	}
	k.keys.Store(keys)
	return nil
}

// within checks both clocks: the monotonic one may stand still while a machine is
// suspended, and the wall clock may be set back.
func within(since time.Time, limit time.Duration) bool {
	return time.Since(since) < limit && time.Since(since.Round(0)).Abs() < limit
}
