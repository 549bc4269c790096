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

// periodic is a job that a node repeats for as long as it runs.
type periodic struct {
	name  string
	every time.Duration
	do    func(context.Context) error
}

// runTimeout cancels a run that hangs. The next run takes up its work.
const runTimeout = 30 * time.Second

// repeat runs the job at once and then on schedule, until ctx ends. A persistent error
// is logged when it begins, once a minute, and when it ends.
func (p periodic) repeat(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(p.every)
	defer ticker.Stop()
	var loggedAt time.Time
	for {
		run, cancel := context.WithTimeout(ctx, runTimeout)
		err := p.do(run)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && time.Since(loggedAt) >= time.Minute:
			log.ErrorContext(ctx, "the "+p.name+" is failing", "error", err)
			loggedAt = time.Now()
		case err == nil && !loggedAt.IsZero():
			log.InfoContext(ctx, "the "+p.name+" works again")
			loggedAt = time.Time{}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

const purgeEvery = time.Minute

// purger is a store that does not delete expired records by itself.
type purger interface {
	Purge(ctx context.Context, now time.Time) (int, error)
}

// guardedPurge deletes what has expired by both this node's clock and the store's.
func guardedPurge(p purger, guard *clock.Guard) periodic {
	return periodic{name: "purge", every: purgeEvery, do: func(ctx context.Context) error {
		if err := guard.Check(); err != nil {
			return err
		}
		until := guard.Now()
		if storeClock := guard.StoreTime(); storeClock.Before(until) {
			until = storeClock
		}
		_, err := p.Purge(ctx, until)
		return err
	}}
}

// steadyPurge is for SQLite. The time that it trusts is kept in the data folder, so that
// a restart doesn't make it trust a jump of the clock.
func (l Location) steadyPurge(p purger, log *slog.Logger) periodic {
	steady := clock.NewSteady(l.readPurgeTime(), l.now)
	return periodic{name: "purge", every: purgeEvery, do: func(ctx context.Context) error {
		until, jump := steady.Now()
		if jump != 0 {
			log.WarnContext(ctx, "the clock has leapt; the purge waits an hour before it trusts a later time", "by", jump.Round(time.Second).String())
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
