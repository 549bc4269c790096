package api

import (
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const maxIdempotencyKey = 255

var unescapeQuoted = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// parseIdempotencyKey takes a bare key, or a quoted one as in RFC 8941. Repeated
// headers are joined as API Gateway joins them, so both deployments agree.
func parseIdempotencyKey(values []string) (string, error) {
	key := strings.Join(values, ",")
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		key = unescapeQuoted.Replace(key[1 : len(key)-1])
	}
	if key == "" || utf8.RuneCountInString(key) > maxIdempotencyKey {
		return "", problem.Invalid("Idempotency-Key", "must be 1 to %d characters", maxIdempotencyKey)
	}
	return key, nil
}
