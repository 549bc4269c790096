package token

import (
	"time"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// name identifies a token.
type name struct {
	Subject string `json:"subject"`
	Purpose string `json:"purpose"`
}

func nameOf(subject string, purpose *string) name {
	return name{Subject: subject, Purpose: field.Or(purpose, wire.DefaultPurpose)}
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
	if err := field.Check(&request); err != nil {
		return refreshRequest{}, err
	}
	optionsOf := codeOptions
	if field.Or(request.Kind, wire.KindCode) == wire.KindRotating {
		optionsOf = rotatingOptions
	}
	o, err := optionsOf(request)
	return refreshRequest{Name: nameOf(request.Subject, request.Purpose), Options: o, IfVersion: request.IfVersion}, err
}

func codeOptions(request wire.RefreshRequest) (options, error) {
	o := options{
		Kind:         wire.KindCode,
		TTLSeconds:   field.Or(request.TTLSeconds, 300),
		GraceSeconds: field.Or(request.GraceSeconds, 3600),
		Digits:       field.Or(request.Digits, 6),
		Context:      contextDigest(request.Context),
		MaxAttempts:  field.Or(request.MaxAttempts, lockout.DefaultMaxAttempts),
		MaxRefreshes: field.Or(request.MaxRefreshes, 5),
	}
	if o.TTLSeconds > wire.MaxCodeTTLSeconds {
		return options{}, problem.Invalid("ttlSeconds", "must be at most %d for a code", wire.MaxCodeTTLSeconds)
	}
	return o, nil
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
	return options{Kind: wire.KindRotating, TTLSeconds: field.Or(request.TTLSeconds, 3600), GraceSeconds: field.Or(request.GraceSeconds, 30)}, nil
}

func forCodesOnly(option string) *problem.Error {
	return problem.Invalid(option, "is for codes only, not for a rotating token")
}

// contextDigest stands in for a context, to keep the record small.
func contextDigest(context *string) string {
	if field.Or(context, "") == "" {
		return ""
	}
	return store.Digest(*context)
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
	if err := field.Check(&request); err != nil {
		return Presented{}, err
	}
	return Presented{
		Name: nameOf(request.Subject, request.Purpose), Value: request.Value, Context: contextDigest(request.Context), Rotate: request.Rotate,
	}, nil
}
