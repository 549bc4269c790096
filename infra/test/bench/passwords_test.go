package bench

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/argon2"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const password = "correct horse battery"

func bareArgon2() { argon2.IDKey([]byte(password), make([]byte, 16), 2, 19<<10, 1, 32) }

func BenchmarkLogins(b *testing.B) {
	const crowd = 1000
	node := harness.Start(b)
	s := serverOf(node)
	for id := range crowd {
		node.Post("/v1/passwords/reset", wire.ResetRequest{UserID: fmt.Sprint("user", id), NewPassword: password}).Want(b, harness.Success)
	}
	login := func(c *caller) error {
		return c.post("/v1/passwords/verify", fmt.Sprintf(`{"userId":"user%d","password":%q}`, c.id, password))
	}
	got := alternate(func() float64 { return drive(b, s, clients, *turnLength, login).rate }, bareArgon2Rate)
	heading(b, "Password verifies a second, 64 clients")
	show("Lockstep on SQLite", got[0])
	show("bare argon2id on every processor", got[1])
	showAtLeast("Lockstep / bare", series(got[0]).over(got[1]), 0.95)

	var mu sync.Mutex
	var logins, refusals latencies
	note := func(times *latencies, took time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		*times = append(*times, took)
	}
	all := drive(b, s, crowd, 10*time.Second, func(c *caller) error {
		began := time.Now()
		err := login(c)
		if refusal, ok := errors.AsType[statusError](err); !ok || refusal.status != http.StatusServiceUnavailable {
			note(&logins, time.Since(began))
			return err
		}
		note(&refusals, time.Since(began))
		time.Sleep(time.Second) // As Retry-After asks.
		return nil
	})
	slices.Sort(logins)
	slices.Sort(refusals)
	heading(b, "The same with 1,000 callers")
	showAtMost("peak resident memory, MiB", series{mebibytes(b, node, "VmHWM")}, 256)
	show("logins a second", series{all.rate * float64(len(logins)) / float64(len(all.latencies))})
	show("calls refused with 503", series{float64(len(refusals))})
	if len(refusals) == 0 {
		b.Fatal("no call was refused")
	}
	show("p50 of a refusal, ms", series{refusals.ms(0.5)})
	showAtMost("p99 of a refusal, ms", series{refusals.ms(0.99)}, 250)
	show("p99 of a login, ms", series{logins.ms(0.99)})
}

func bareArgon2Rate() float64 {
	var hashes atomic.Int64
	var group sync.WaitGroup
	began := time.Now()
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for ; time.Since(began) < *turnLength; hashes.Add(1) {
				bareArgon2()
			}
		})
	}
	group.Wait()
	return float64(hashes.Load()) / time.Since(began).Seconds()
}
