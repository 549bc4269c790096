package route_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/route"
)

func TestTheAPIPageListsEachRouteWithItsScopes(t *testing.T) {
	declared := map[string]string{"GET /console": "none"} // It is not JSON, so it is not in the list.
	for _, r := range route.All() {
		require.NotContains(t, declared, r.Pattern)
		switch {
		case r.Auth == route.Public:
			declared[r.Pattern] = "none"
		case r.Auth == route.Signature:
			declared[r.Pattern] = "a signature"
		case r.Pattern == route.WhoAmI.Pattern:
			declared[r.Pattern] = "any"
		default:
			declared[r.Pattern] = strings.TrimSuffix(r.ScopeNames(), " or admin")
		}
	}

	page, err := os.ReadFile("../../../docs/api.md")
	require.NoError(t, err)
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`(?:GET|POST|PUT|DELETE)[^|]+)\\| ([^|]+) \\|").FindAllStringSubmatch(string(page), -1) {
		for _, pattern := range expand(row[1]) {
			documented[pattern] = strings.ReplaceAll(row[2], "`", "")
		}
	}
	require.Equal(t, declared, documented)
}

// expand reads the page's shorthand: `PUT`, `GET /a/b`, `/c` stands for PUT /a/b,
// GET /a/b and GET /a/c.
func expand(cell string) (patterns []string) {
	var methods []string
	for _, quoted := range regexp.MustCompile("`([A-Z]*) ?([^`]*)`").FindAllStringSubmatch(cell, -1) {
		method, rest := quoted[1], quoted[2]
		if method == "" {
			last := patterns[len(patterns)-1]
			patterns = append(patterns, last[:strings.LastIndex(last, "/")]+rest)
			continue
		}
		if methods = append(methods, method); rest != "" {
			for _, method := range methods {
				patterns = append(patterns, method+" "+rest)
			}
			methods = nil
		}
	}
	return patterns
}
