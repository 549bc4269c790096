package target

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// UserPlaceholder stands for the user ID in a DN template.
const UserPlaceholder = "{userId}"

const maxSecretBytes = 1024

// formats are those that each type can hold. The first is the default.
var formats = map[wire.TargetType][]verifier.Format{
	wire.TargetWebhook:  {verifier.Native, verifier.Argon2id, verifier.Bcrypt, verifier.SHA512Crypt, verifier.SHA256},
	wire.TargetLDAP:     {verifier.LDAPSHA512Crypt, verifier.LDAPBcrypt, verifier.LDAPArgon2, verifier.LDAPSSHA},
	wire.TargetPostgres: {verifier.SCRAMSHA256},
	wire.TargetMySQL:    {verifier.CachingSHA2, verifier.MySQLNative, verifier.Ed25519},
	wire.TargetRedis:    {verifier.RedisSHA256},
}

// Formats lists the hash formats that a type of target can hold.
func Formats(kind wire.TargetType) []verifier.Format { return slices.Clone(formats[kind]) }

var (
	dnTemplatePattern  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*=[^,+=\\{}]*\{userId\}[^,+=\\{}]*,[^{}=]+=[^{}]+$`)
	accountHostPattern = regexp.MustCompile(`^[a-z0-9%_.:/-]{1,255}$`)
)

// Normalize checks a target's settings and secret, and fills in the defaults.
// Each error is an invalid_request that names the field.
func Normalize(request wire.TargetRequest) (wire.TargetSettings, error) {
	s := request.TargetSettings
	if formats[s.Type] == nil {
		return wire.TargetSettings{}, problem.Invalid("type", "must be webhook, ldap, postgres, mysql or redis")
	}
	for _, step := range []func(*wire.TargetSettings) error{refuseForeignOptions, checkEndpoint, fillTimeout, checkAccounts, fillFormat, fillOptions} {
		if err := step(&s); err != nil {
			return wire.TargetSettings{}, err
		}
	}
	if err := checkSecret(s.Type, *cmp.Or(request.Secret, new(""))); err != nil {
		return wire.TargetSettings{}, err
	}
	return s, nil
}

func refuseForeignOptions(s *wire.TargetSettings) error {
	for _, option := range []struct {
		name  string
		set   bool
		owner wire.TargetType
	}{
		{"bindDn", s.BindDN != "", wire.TargetLDAP},
		{"dnTemplate", s.DNTemplate != "", wire.TargetLDAP},
		{"startTls", s.StartTLS, wire.TargetLDAP},
		{"accountHost", s.AccountHost != "", wire.TargetMySQL},
		{"persist", s.Persist != "", wire.TargetRedis},
	} {
		if option.set && s.Type != option.owner {
			return problem.Invalid(option.name, "is an option of %s targets only", option.owner)
		}
	}
	return nil
}

func checkEndpoint(s *wire.TargetSettings) error {
	_, err := ParseEndpoint(*s)
	return err
}

func fillTimeout(s *wire.TargetSettings) error {
	seconds, err := field.Int("timeoutSeconds", s.TimeoutSeconds, 5, 1, 20)
	s.TimeoutSeconds = &seconds
	return err
}

func checkAccounts(s *wire.TargetSettings) error {
	if s.Type == wire.TargetWebhook && s.Accounts == nil {
		return nil
	}
	s.Accounts = slices.Clone(s.Accounts)
	return field.Patterns("accounts", s.Accounts)
}

func fillFormat(s *wire.TargetSettings) error {
	var names []string
	for _, format := range formats[s.Type] {
		names = append(names, string(format))
	}
	if strings.HasPrefix(strings.ToLower(s.URL), "mariadb:") {
		names = []string{string(verifier.MySQLNative), string(verifier.Ed25519)}
	}
	s.HashFormat = cmp.Or(s.HashFormat, names[0])
	if !slices.Contains(names, s.HashFormat) {
		return problem.Invalid("hashFormat", "must be one of these for this target: %s", strings.Join(names, ", "))
	}
	return nil
}

func fillOptions(s *wire.TargetSettings) error {
	switch s.Type {
	case wire.TargetLDAP:
		if !strings.Contains(s.BindDN, "=") {
			return problem.Invalid("bindDn", "must be the DN to connect as, such as cn=lockstep,dc=example,dc=org")
		}
		if !dnTemplatePattern.MatchString(s.DNTemplate) {
			return problem.Invalid("dnTemplate", "must be a DN with %[1]s once, in its first part, such as uid=%[1]s,ou=people,dc=example,dc=org", UserPlaceholder)
		}
	case wire.TargetMySQL:
		s.AccountHost = strings.ToLower(cmp.Or(s.AccountHost, "%"))
		if !accountHostPattern.MatchString(s.AccountHost) {
			return problem.Invalid("accountHost", "must be the host of user@host without quotes, such as %%, localhost or 10.0.%%")
		}
	case wire.TargetRedis:
		s.Persist = cmp.Or(s.Persist, wire.PersistACLFile)
		if !slices.Contains([]string{wire.PersistACLFile, wire.PersistConfig, wire.PersistNone}, s.Persist) {
			return problem.Invalid("persist", "must be aclfile, config or none")
		}
	case wire.TargetWebhook, wire.TargetPostgres:
	}
	return nil
}

func checkSecret(kind wire.TargetType, secret string) error {
	switch {
	case secret == "" && (kind == wire.TargetWebhook || kind == wire.TargetLDAP):
		return problem.Invalid("secret", "is required for a new %s target, and when url changes", kind)
	case len(secret) > maxSecretBytes:
		return problem.Invalid("secret", "must be at most %d bytes", maxSecretBytes)
	case strings.Contains(secret, "\x00"):
		return problem.Invalid("secret", "must not contain a NUL character")
	case kind == wire.TargetWebhook:
		if err := signing.CheckSecret(secret); err != nil {
			return problem.Invalid("secret", "%v", err)
		}
	}
	return nil
}
