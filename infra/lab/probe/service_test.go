package probe_test

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// flaw is the one race that a service has.
type flaw string

const (
	sound flaw = "sound"
	// spendsLate marks a code used some time after it compared it.
	spendsLate flaw = "spends late"
	// countsLate looks at the count of guesses, and adds to it some time later.
	countsLate flaw = "counts late"
	// losesCounts writes back one more than the count that it read earlier.
	losesCounts flaw = "loses counts"
	// resendResets starts the count again with each code.
	resendResets flaw = "resend resets the count"
	// resendOverwrites writes a new code with the count that it read earlier.
	resendOverwrites flaw = "resend overwrites the count"
	// refreshLeavesGap deletes a user's tokens, and then writes them again.
	refreshLeavesGap flaw = "refresh leaves a gap"
	// refreshOverwrites adds a token to the list that it read earlier.
	refreshOverwrites flaw = "refresh overwrites another"
	// noGrace keeps only the newest token, which is no race.
	noGrace flaw = "no grace"
)

const (
	limit    = 3
	gapLasts = 100 * time.Millisecond
)

// service is a small login service with one flaw.
type service struct {
	flaw flaw
	// mute makes a locked code look like a wrong one.
	mute bool

	mu    sync.Mutex
	users map[string]*user
}

type user struct {
	code    string
	guesses int
	tokens  []string
}

type message struct {
	User  string `json:"user,omitzero"`
	Value string `json:"value,omitzero"`
}

// gap lets other requests in, if the service has one of the flaws.
func (s *service) gap(flaws ...flaw) {
	if slices.Contains(flaws, s.flaw) {
		s.mu.Unlock()
		time.Sleep(gapLasts)
		s.mu.Lock()
	}
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked message
	route := map[string]func(*user, string) (int, string){
		"/send": s.send, "/check": s.check, "/refresh": s.refresh, "/whoami": s.whoami,
	}[r.URL.Path]
	if route == nil || json.UnmarshalRead(r.Body, &asked) != nil {
		http.NotFound(w, r)
		return
	}
	s.mu.Lock()
	if s.users == nil {
		s.users = map[string]*user{}
	}
	if s.users[asked.User] == nil {
		s.users[asked.User] = &user{}
	}
	status, value := route(s.users[asked.User], asked.Value)
	s.mu.Unlock()
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, message{Value: value})
}

func (s *service) send(u *user, _ string) (int, string) {
	read := u.guesses
	if u.code != "" {
		s.gap(resendOverwrites)
	}
	if s.flaw == resendResets {
		read = 0
	}
	u.code, u.guesses = fmt.Sprintf("%08d", mathrand.N(100_000_000)), read
	return http.StatusOK, u.code
}

func (s *service) check(u *user, value string) (int, string) {
	read, right := u.guesses, u.code != "" && value == u.code
	switch {
	case read >= limit && s.mute:
		return http.StatusForbidden, ""
	case read >= limit:
		return http.StatusTooManyRequests, ""
	case right:
		s.gap(spendsLate)
		u.code = ""
		return http.StatusOK, ""
	}
	s.gap(countsLate, losesCounts)
	if u.guesses++; s.flaw == losesCounts {
		u.guesses = read + 1
	}
	return http.StatusForbidden, ""
}

func (s *service) refresh(u *user, _ string) (int, string) {
	read, token := u.tokens, rand.Text()
	if s.flaw == refreshLeavesGap || s.flaw == noGrace {
		u.tokens = nil
	}
	s.gap(refreshLeavesGap, refreshOverwrites)
	switch s.flaw {
	case refreshLeavesGap:
		u.tokens = append(u.tokens, read...)
	case refreshOverwrites:
		u.tokens = slices.Clone(read)
	}
	u.tokens = append(u.tokens, token)
	return http.StatusOK, token
}

func (s *service) whoami(u *user, value string) (int, string) {
	if slices.Contains(u.tokens, value) {
		return http.StatusOK, ""
	}
	return http.StatusUnauthorized, ""
}

// pipes is a listener in memory.
type pipes struct {
	accepted chan net.Conn
	closed   chan struct{}
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.accepted <- server:
		return client, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Close() error {
	select {
	case <-p.closed:
	default:
		close(p.closed)
	}
	return nil
}

func (pipes) Addr() net.Addr { return &net.TCPAddr{} }
