package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

// call is what is known about a request in progress, for its log line.
type call struct {
	id     string
	began  time.Time
	caller apikey.Caller
	source string
	audit  audited
}

func (c *call) replayed() bool { return c.caller.Idempotency != nil && c.caller.Idempotency.Replayed }

type (
	callKey      struct{}
	requestIDKey struct{}
)

func callOf(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
}

// WithRequestID makes a request use the ID that a gateway has already given it.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, id)
}

// About notes for the audit log whom or what the call concerns, where the body
// does not say.
func About(ctx context.Context, subject string) { callOf(ctx).audit.about = subject }

// Audit notes a decoded request for the audit log. Op and Call do so themselves.
func Audit(ctx context.Context, request any) { callOf(ctx).audit = auditOf(request) }

// FromSource notes for the audit log which source claims to be calling.
func FromSource(ctx context.Context, name string) { callOf(ctx).source = clip(name, 64) }

// report writes the call's one log line. A call that checks a credential,
// changes something or is denied is a security event, and its line is "audit".
func (s Server) report(r *http.Request, route Route, c *call, status int, err error) {
	took, outcome := time.Since(c.began), cmp.Or(string(problem.CodeOf(err)), "ok")
	s.Metrics.Request(route.Pattern, outcome, took)

	level, message := slog.LevelInfo, "request"
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, r.Method != http.MethodGet && route.Answer != nil:
		message = "audit"
	case route.Public && err == nil:
		level = slog.LevelDebug // Health checks would drown the rest.
	}
	attrs := append(make([]slog.Attr, 0, 14),
		slog.String("requestId", c.id), slog.String("route", route.Pattern), slog.Int("status", status),
		slog.String("outcome", outcome), slog.Float64("ms", float64(took.Microseconds())/1000))
	for _, text := range [...]struct{ name, value string }{
		{"address", address(r)}, {"key", c.caller.Name}, {"source", c.source},
		{"about", c.audit.about}, {"purpose", c.audit.purpose}, {"operator", c.audit.operator},
	} {
		if text.value != "" {
			attrs = append(attrs, slog.String(text.name, clip(text.value, 256)))
		}
	}
	if c.audit.force {
		attrs = append(attrs, slog.Bool("force", true))
	}
	if c.replayed() {
		attrs = append(attrs, slog.Bool("replayed", true))
	}
	if status == http.StatusServiceUnavailable {
		attrs = append(attrs, slog.String("error", err.Error()))
		if !errors.Is(r.Context().Err(), context.Canceled) { // A caller who hung up is no fault of ours.
			level = slog.LevelError
		}
	}
	s.Log.LogAttrs(r.Context(), level, message, attrs...)
}

// CallerOf returns who makes a request. It is the zero Caller on a public route.
func CallerOf(r *http.Request) apikey.Caller { return callOf(r.Context()).caller }
