package token

import (
	"cmp"
	"time"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	maxContextBytes = 1024
	maxGraceSeconds = 3600
)

// name identifies a token.
type name struct {
	Subject string `json:"subject"`
	Purpose string `json:"purpose"`
}

func parseName(subject string, purpose *string) (name, error) {
	if err := field.ID("subject", &subject); err != nil {
		return name{}, err
	}
	checked, err := field.OptionalID("purpose", purpose, wire.DefaultPurpose)
	return name{Subject: subject, Purpose: checked}, err
}

func (n name) key() store.Key {
	return store.Key{Partition: partition(n.Subject), Sort: store.Digest(n.Purpose)}
}

// partition holds all of a subject's tokens, so that one read finds them.
func partition(subject string) string { return tokens.Partition(store.Digest(subject)) }

// options are those of a refresh, with every default filled in.
type options struct {
	Kind         wire.TokenKind `json:"kind"`
	TTLSeconds   int            `json:"ttlSeconds"`
	GraceSeconds int            `json:"graceSeconds"`
	Digits       int            `json:"digits,omitzero"`
	Context      string         `json:"context,omitzero"` // A digest, or empty for none.
	MaxAttempts  int            `json:"maxAttempts,omitzero"`
	MaxRefreshes int            `json:"maxRefreshes,omitzero"`
}

func (o options) ttl() time.Duration   { return time.Duration(o.TTLSeconds) * time.Second }
func (o options) grace() time.Duration { return time.Duration(o.GraceSeconds) * time.Second }

// refreshRequest is a wire.RefreshRequest that has been checked.
type refreshRequest struct {
	Name      name    `json:"name"`
	Options   options `json:"options"`
	IfVersion *int64  `json:"ifVersion"`
}

func parseRefresh(request wire.RefreshRequest) (refreshRequest, error) {
	n, nameErr := parseName(request.Subject, request.Purpose)
	o, optionsErr := parseOptions(request)
	return refreshRequest{Name: n, Options: o, IfVersion: request.IfVersion},
		cmp.Or(nameErr, optionsErr, field.Version("ifVersion", request.IfVersion))
}

func parseOptions(request wire.RefreshRequest) (options, error) {
	switch {
	case request.Kind == nil, *request.Kind == wire.KindCode:
		return codeOptions(request)
	case *request.Kind == wire.KindRotating:
		return rotatingOptions(request)
	}
	return options{}, problem.Invalid("kind", "must be %q or %q", wire.KindCode, wire.KindRotating)
}

func codeOptions(request wire.RefreshRequest) (options, error) {
	o := options{Kind: wire.KindCode}
	var errs [6]error
	o.TTLSeconds, errs[0] = field.Int("ttlSeconds", request.TTLSeconds, 300, 1, 86_400)
	o.GraceSeconds, errs[1] = field.Int("graceSeconds", request.GraceSeconds, maxGraceSeconds, 0, maxGraceSeconds)
	o.Digits, errs[2] = field.Int("digits", request.Digits, 6, 6, 10)
	o.Context, errs[3] = parseContext(request.Context)
	o.MaxAttempts, errs[4] = field.Int("maxAttempts", request.MaxAttempts, lockout.DefaultMaxAttempts, 1, 10)
	o.MaxRefreshes, errs[5] = field.Int("maxRefreshes", request.MaxRefreshes, 5, 1, 10)
	return o, cmp.Or(errs[:]...)
}

func rotatingOptions(request wire.RefreshRequest) (options, error) {
	switch {
	case request.Digits != nil:
		return options{}, forCodesOnly("digits")
	case request.Context != nil:
		return options{}, forCodesOnly("context")
	case request.MaxAttempts != nil:
		return options{}, forCodesOnly("maxAttempts")
	case request.MaxRefreshes != nil:
		return options{}, forCodesOnly("maxRefreshes")
	}
	ttl, ttlErr := field.Int("ttlSeconds", request.TTLSeconds, 3600, 1, 31_536_000)
	grace, graceErr := field.Int("graceSeconds", request.GraceSeconds, 30, 0, maxGraceSeconds)
	return options{Kind: wire.KindRotating, TTLSeconds: ttl, GraceSeconds: grace}, cmp.Or(ttlErr, graceErr)
}

func forCodesOnly(option string) *problem.Error {
	return problem.Invalid(option, "is for codes only, not for a rotating token")
}

// parseContext returns a digest, which keeps the record small.
func parseContext(context *string) (string, error) {
	switch {
	case context == nil, *context == "":
		return "", nil
	case len(*context) > maxContextBytes:
		return "", problem.Invalid("context", "must be at most %d bytes", maxContextBytes)
	}
	return store.Digest(*context), nil
}

// Presented is a value that someone has presented, in a form that can be checked.
// Its JSON identifies the request under an idempotency key.
type Presented struct {
	Name    name   `json:"name"`
	Value   string `json:"value"`
	Context string `json:"context"`
	Rotate  bool   `json:"rotate"`
}

// Present validates a request, for Spend.
func Present(request wire.VerifyTokenRequest) (Presented, error) {
	n, err := parseName(request.Subject, request.Purpose)
	if err != nil {
		return Presented{}, err
	}
	if request.Value == "" {
		return Presented{}, problem.Invalid("value", "is required")
	}
	context, err := parseContext(request.Context)
	return Presented{Name: n, Value: request.Value, Context: context, Rotate: request.Rotate}, err
}
