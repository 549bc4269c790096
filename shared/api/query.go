package api

import (
	"net/url"
	"slices"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

// checkQuery reads a query string as strictly as a body is read. If it were
// ignored, a misspelt filter would select every task, and ?force=true would
// seem to force.
func checkQuery(raw string, known []Param) error {
	if raw == "" {
		return nil
	}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return problem.New(problem.InvalidRequest, "the query string is malformed")
	}
	for name, given := range values {
		if !slices.ContainsFunc(known, func(p Param) bool { return p.In == "query" && p.Name == name }) {
			return problem.New(problem.InvalidRequest, "%.64q is not a query parameter of this route", name)
		}
		if len(given) > 1 {
			return problem.Invalid(name, "appears twice")
		}
	}
	return nil
}
