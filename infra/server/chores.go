package server

import (
	"context"
	"log/slog"
	"time"
)

// chore is work that a node repeats for as long as it runs.
type chore struct {
	name  string
	every time.Duration
	do    func(context.Context) error
}

// choreTimeout ends a round that hangs. What it leaves undone falls to the next.
const choreTimeout = 30 * time.Second

// repeat does the chore at once and then on schedule, until ctx ends. A lasting
// fault is logged when it begins, once a minute, and when it ends.
func (c chore) repeat(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(c.every)
	defer ticker.Stop()
	var complained time.Time
	for {
		round, cancel := context.WithTimeout(ctx, choreTimeout)
		err := c.do(round)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && time.Since(complained) >= time.Minute:
			log.ErrorContext(ctx, "the "+c.name+" is failing", "error", err)
			complained = time.Now()
		case err == nil && !complained.IsZero():
			log.InfoContext(ctx, "the "+c.name+" works again")
			complained = time.Time{}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
