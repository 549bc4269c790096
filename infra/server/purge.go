package server

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/lockstep/lockstep/infra/server/clock"
	"github.com/lockstep/lockstep/shared/platform/atomicfile"
)

const purgeEvery = time.Minute

// purger is a store that does not delete expired records by itself.
type purger interface {
	Purge(ctx context.Context, now time.Time) (int, error)
}

// guardedPurge deletes what has expired by both this node's clock and the store's.
func guardedPurge(p purger, guard *clock.Guard) chore {
	return chore{name: "purge", every: purgeEvery, do: func(ctx context.Context) error {
		if err := guard.Check(); err != nil {
			return err
		}
		until := guard.Now()
		if stores := guard.StoreTime(); stores.Before(until) {
			until = stores
		}
		_, err := p.Purge(ctx, until)
		return err
	}}
}

// steadyPurge is for SQLite. The time that it trusts is kept in the data folder,
// so that a restart doesn't make it believe a leap.
func (l Location) steadyPurge(p purger, log *slog.Logger) chore {
	steady := clock.NewSteady(l.readPurgeTime(), l.now)
	return chore{name: "purge", every: purgeEvery, do: func(ctx context.Context) error {
		until, leap := steady.Now()
		if leap != 0 {
			log.WarnContext(ctx, "the clock has leapt; the purge waits an hour before it trusts a later time", "by", leap.Round(time.Second).String())
		}
		_, err := p.Purge(ctx, until)
		return errors.Join(err, l.writePurgeTime(until))
	}}
}

func (l Location) purgeTimeFile() string { return filepath.Join(l.Data, "purge.time") }

// readPurgeTime takes a missing or damaged file as the zero time, which only delays the purge.
func (l Location) readPurgeTime() time.Time {
	text, _ := os.ReadFile(l.purgeTimeFile())
	trusted, _ := time.Parse(time.RFC3339Nano, string(text))
	return trusted
}

func (l Location) writePurgeTime(trusted time.Time) error {
	return atomicfile.Write(l.purgeTimeFile(), []byte(trusted.UTC().Format(time.RFC3339Nano)), 0o600)
}
