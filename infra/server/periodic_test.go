package server

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// repeatFor runs a job every second for a stretch of simulated time, and returns its log.
func repeatFor(length time.Duration, do func(context.Context) error) string {
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	var log bytes.Buffer
	periodic{name: "sweeper", every: time.Second, do: do}.repeat(ctx, slog.New(slog.NewTextHandler(&log, nil)))
	return log.String()
}

func TestALastingFaultIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rounds := 0
		log := repeatFor(200500*time.Millisecond, func(context.Context) error {
			if rounds++; rounds <= 150 {
				return errors.New("the store is down")
			}
			return nil
		})
		if rounds != 201 || strings.Count(log, "is failing") != 3 || strings.Count(log, "works again") != 1 {
			t.Errorf("%d rounds logged:\n%s", rounds, log)
		}
	})
}

func TestARoundThatHangsIsEndedAndAStopIsNoFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rounds := 0
		log := repeatFor(runTimeout*5/2, func(ctx context.Context) error {
			rounds++
			<-ctx.Done()
			return ctx.Err()
		})
		if rounds != 3 || strings.Count(log, "is failing") != 1 {
			t.Errorf("%d rounds logged:\n%s", rounds, log)
		}
	})
}
