package target

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

const defaultTimeoutSeconds = 5

// Normalize checks a target's settings and secret against the descriptor of its type,
// and fills in the defaults. Each error is an invalid_request that names the field.
func Normalize(request wire.TargetRequest) (wire.TargetSettings, error) {
	s := request.TargetSettings
	t, known := typeNamed(s.Type)
	if !known {
		return wire.TargetSettings{}, errUnknownType()
	}
	s.TimeoutSeconds = new(field.Or(s.TimeoutSeconds, defaultTimeoutSeconds))
	for _, step := range []func(*wire.TargetSettings) error{field.Check[wire.TargetSettings], t.refuseOtherOptions, checkEndpoint, t.checkAccounts, t.fillFormat, t.fillOptions} {
		if err := step(&s); err != nil {
			return wire.TargetSettings{}, err
		}
	}
	if err := t.checkSecret(*cmp.Or(request.Secret, new(""))); err != nil {
		return wire.TargetSettings{}, err
	}
	return s, nil
}

func errUnknownType() error { return problem.Invalid("type", "must be %s", orList(TypeNames())) }

func (t Type) refuseOtherOptions(s *wire.TargetSettings) error {
	for _, option := range Options() {
		if !option.field(s).IsZero() && !slices.ContainsFunc(t.Options, option.same) {
			return problem.Invalid(option.Name, "is an option of %s targets only", orList(option.TypeNames()))
		}
	}
	return nil
}

func checkEndpoint(s *wire.TargetSettings) error {
	_, err := ParseEndpoint(*s)
	return err
}

func (t Type) checkAccounts(s *wire.TargetSettings) error {
	if s.Accounts == nil && !t.AccountsOptional {
		return problem.Invalid("accounts", `is required for a %s target; "*" matches everyone`, t.Name)
	}
	return nil
}

func (t Type) fillFormat(s *wire.TargetSettings) error {
	formats := t.Formats
	if scheme, _ := t.Scheme(s.URL); scheme.Formats != nil {
		formats = scheme.Formats
	}
	s.HashFormat = cmp.Or(s.HashFormat, string(formats[0]))
	if !slices.Contains(formats, verifier.Format(s.HashFormat)) {
		return problem.Invalid("hashFormat", "must be %s for this target", orList(formats))
	}
	return nil
}

func (t Type) fillOptions(s *wire.TargetSettings) error {
	for _, option := range t.Options {
		if err := option.fill(option.field(s)); err != nil {
			return err
		}
	}
	return nil
}

func (o Option) fill(value reflect.Value) error {
	if value.Kind() == reflect.String {
		value.SetString(cmp.Or(value.String(), o.fallback))
		if o.lowercase {
			value.SetString(strings.ToLower(value.String()))
		}
	}
	switch {
	case value.IsZero() && !o.Required:
	case o.Values != nil && !slices.Contains(o.Values, value.String()):
		return problem.Invalid(o.Name, "must be %s", orList(o.Values))
	case value.IsZero(), o.Pattern != nil && !o.Pattern.MatchString(value.String()):
		return problem.Invalid(o.Name, "must be %s", cmp.Or(o.want, "set"))
	}
	return nil
}

func (t Type) checkSecret(secret string) error {
	maxSecretBytes := field.FormNamed("targetSecret").MaxLength
	switch {
	case secret == "" && t.Secret != OptionalPassword:
		return problem.Invalid("secret", "is required for a new %s target, and when url changes", t.Name)
	case len(secret) > maxSecretBytes:
		return problem.Invalid("secret", "must be at most %d bytes", maxSecretBytes)
	case strings.Contains(secret, "\x00"):
		return problem.Invalid("secret", "must not contain a NUL character")
	case t.Secret == SigningSecret:
		if err := signing.CheckSecret(secret); err != nil {
			return problem.Invalid("secret", "%v", err)
		}
	}
	return nil
}

// orList returns "a, b or c".
func orList[S ~string](words []S) string {
	var list strings.Builder
	for i, word := range words {
		switch {
		case i == 0:
		case i == len(words)-1:
			list.WriteString(" or ")
		default:
			list.WriteString(", ")
		}
		list.WriteString(string(word))
	}
	return list.String()
}
