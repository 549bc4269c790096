package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/shared/client"
)

const problemJSON = "application/problem+json"

func TestALostAnswerHasOneEffect(t *testing.T) {
	ctx, subject, link := t.Context(), rand.Text(), new(lossy)
	c := connect(through(link.roundTrip))

	code := must(c.RefreshToken(ctx, client.RefreshRequest{Subject: subject}))
	equal(t, "version", code.Version, 1)
	_, err := c.VerifyToken(ctx, client.VerifyTokenRequest{Subject: subject, Value: code.Value + "0"})
	wantCode(t, err, client.Mismatch)
	refusal, _ := errors.AsType[*client.Error](err)
	equal(t, "attempts left", *refusal.AttemptsLeft, 4)
	_, err = c.VerifyToken(ctx, client.VerifyTokenRequest{Subject: subject, Value: code.Value})
	wantCode(t, err, "")
	equal(t, "version", must(c.ResetPassword(ctx, client.ResetRequest{UserID: subject, NewPassword: "first password"})).Version, 1)
	changed := must(c.ChangePassword(ctx, client.ChangeRequest{UserID: subject, OldPassword: "first password", NewPassword: "second password"}))
	equal(t, "version", changed.Version, 2)

	attempts := map[string]int{}
	for _, header := range link.sent {
		attempts[header.Get("Idempotency-Key")]++
	}
	equal(t, "keys for five intents", len(attempts), 5)
	for key, n := range attempts {
		equal(t, "attempts with "+key, n, 2)
	}
}

func TestWithoutAKeyALostAnswerSpendsTheCode(t *testing.T) {
	subject := rand.Text()
	code := must(connect().RefreshToken(t.Context(), client.RefreshRequest{Subject: subject}))
	_, err := connect(through(new(lossy).roundTrip)).VerifyToken(client.WithoutIdempotencyKey(t.Context()), client.VerifyTokenRequest{Subject: subject, Value: code.Value})
	wantCode(t, err, client.Used)
}

func TestCallsThatTakeNoKey(t *testing.T) {
	ctx, link := t.Context(), new(lossy)
	_, err := connect(through(link.roundTrip)).PutSource(ctx, "lost", client.SourceRequest{Users: []string{"*"}})
	wantCode(t, err, client.Unavailable)
	equal(t, "attempts at a put that makes a secret", len(link.sent), 1)

	wantCode(t, connect(through(new(lossy).roundTrip)).DeleteSource(ctx, "lost"), "")
	wantCode(t, connect().DeleteSource(ctx, "lost"), client.NotFound)
}

func TestWhatIsRetried(t *testing.T) {
	for name, test := range map[string]struct {
		status           int
		body, kind, wait string
		attempts         int
		code             client.Code
		leastWait        time.Duration
	}{
		"unavailable":            {503, `{"code":"unavailable"}`, problemJSON, "5", 4, client.Unavailable, 15 * time.Second},
		"unavailable for long":   {503, `{"code":"unavailable"}`, problemJSON, "600", 1, client.Unavailable, 0},
		"a gateway's fault":      {502, `<html>`, "text/html", "", 4, client.Unavailable, time.Second},
		"a gateway's throttle":   {429, `{"message":"Too Many Requests"}`, "application/json", "", 4, client.Unavailable, time.Second},
		"a gateway's refusal":    {403, `{"message":"Forbidden"}`, "application/json", "", 1, client.Unavailable, 0},
		"a lock":                 {429, `{"code":"locked"}`, problemJSON, "1", 1, client.Locked, 0},
		"a refusal with charset": {422, `{"code":"used"}`, problemJSON + "; charset=utf-8", "", 1, client.Used, 0},
		"a later release's code": {422, `{"code":"novel"}`, problemJSON, "", 1, "novel", 0},
		"another server's page":  {200, `<html>`, "text/html", "", 1, client.Unavailable, 0},
		"another server's JSON":  {200, `{}`, "application/json", "", 1, client.Unavailable, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts, began := 0, time.Now()
				c := connect(through(func(*http.Request) (*http.Response, error) {
					attempts++
					return answer(test.status, test.body, "Content-Type", test.kind, "Retry-After", test.wait), nil
				}))
				_, err := c.VerifyPassword(t.Context(), client.VerifyPasswordRequest{UserID: "alice", Password: "password"})
				wantCode(t, err, test.code)
				equal(t, "refused", client.Refused(err), test.code != client.Unavailable)
				equal(t, "attempts", attempts, test.attempts)
				equal(t, "paused for long enough", time.Since(began) >= test.leastWait, true)
			})
		})
	}
}

func TestAGatewaysTransientErrorIsRetriedAndNamed(t *testing.T) {
	for name, test := range map[string]struct {
		status           int
		kind, body, says string
	}{
		"throttle":             {429, "application/json", `{"message":"Too Many Requests"}`, "limiting the rate"},
		"throttle with a code": {429, problemJSON, `{"code":"quota_exceeded"}`, "limiting the rate"},
		"throttle as a lock":   {429, "application/json", `{"code":"locked"}`, "limiting the rate"},
		"failed function":      {500, "application/json", `{"message":"Internal Server Error"}`, "no answer from Lockstep"},
		"bad gateway":          {502, "text/html", `<html>`, "no answer from Lockstep"},
		"no healthy node":      {503, "application/json", `{"message":"Service Unavailable"}`, "no answer from Lockstep"},
		"outage with a code":   {503, problemJSON, `{"code":"locked"}`, "no answer from Lockstep"},
		"timeout":              {504, problemJSON, `{"code":"expired"}`, "timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts, began := map[string]int{}, time.Now()
				c := connect(through(func(r *http.Request) (*http.Response, error) {
					attempts[r.Header.Get("Idempotency-Key")]++
					return answer(test.status, test.body, "Content-Type", test.kind, "Retry-After", "7"), nil
				}))
				_, err := c.VerifyPassword(client.WithIdempotencyKey(t.Context(), "key"), client.VerifyPasswordRequest{UserID: "alice", Password: "password"})
				wantCode(t, err, client.Unavailable)
				if text := err.Error(); !strings.Contains(text, test.says) || !strings.Contains(text, strconv.Itoa(test.status)) || strings.Contains(text, "URL") {
					t.Errorf("got %q, want the status and %q", text, test.says)
				}
				equal(t, "attempts with the key", attempts["key"], 4)
				equal(t, "waited as asked", time.Since(began) >= 3*7*time.Second, true)
			})
		})
	}
}

func TestRetryAfterMayBeADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gatewayTime := time.Now().Add(-time.Hour).UTC()
		for date, want := range map[string]time.Duration{gatewayTime.Format(http.TimeFormat): time.Minute, "": 0} {
			err := connect(through(func(*http.Request) (*http.Response, error) {
				return answer(503, "", "Date", date, "Retry-After", gatewayTime.Add(time.Minute).Format(http.TimeFormat)), nil
			})).Health(t.Context())
			fault, _ := errors.AsType[*client.Error](err)
			equal(t, "wait", fault.RetryAfter, want)
		}
	})
}

func TestAThrottledAttemptHadNoEffect(t *testing.T) {
	throttledOnce := func() *client.Client {
		attempts := 0
		return connect(through(func(r *http.Request) (*http.Response, error) {
			if attempts++; attempts == 1 {
				return answer(429, `{"message":"Too Many Requests"}`), nil
			}
			return http.DefaultTransport.RoundTrip(r)
		}))
	}
	wantCode(t, throttledOnce().DeleteSource(t.Context(), "throttled"), client.NotFound)
	source, err := throttledOnce().PutSource(t.Context(), "throttled", client.SourceRequest{Users: []string{"*"}})
	wantCode(t, err, "")
	equal(t, "the answer has the secret", source.Secret != "", true)
	wantCode(t, throttledOnce().DeleteSource(t.Context(), "throttled"), "")
}

func TestTheContextEndsTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		err := connect(client.WithAttempts(1000), through(func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })).Health(ctx)
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, io.ErrUnexpectedEOF) || client.Refused(err) {
			t.Errorf("got %v, want a fault that names the deadline and the last cause", err)
		}
		equal(t, "time", time.Since(began), time.Minute)
	})
}

func TestWaitTaskAsksUntilTheTaskFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		statuses := []string{"PENDING", "IN_FLIGHT", "FAILED"}
		c := connect(through(func(*http.Request) (*http.Response, error) {
			status := statuses[0]
			statuses = statuses[1:]
			return answer(200, `{"status":"`+status+`"}`), nil
		}))
		equal(t, "status", must(c.WaitTask(t.Context(), "id")).Status, client.Failed)
	})
}

func TestAPasswordFollowsNoRedirectAndNoUnknownCertificate(t *testing.T) {
	var reached atomic.Int32
	count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	elsewhere := httptest.NewServer(count)
	defer elsewhere.Close()
	redirect := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()
	untrusted := httptest.NewUnstartedServer(count)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()

	for _, c := range []*client.Client{
		must(client.New(redirect.URL, "key")),
		must(client.New(redirect.URL, "key", client.WithHTTPClient(http.DefaultClient))),
		must(client.New(untrusted.URL, "key")),
	} {
		_, err := c.VerifyPassword(t.Context(), client.VerifyPasswordRequest{UserID: "alice", Password: "password"})
		wantCode(t, err, client.Unavailable)
	}
	equal(t, "requests that arrived", reached.Load(), 0)
}
