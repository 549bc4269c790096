package admin

import (
	"net/url"
	"strconv"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

// query reads typed parameters. An empty value counts as left out.
type query struct {
	values url.Values
	// err is a fault found so far.
	err error
}

func (q *query) text(name string) string { return q.values.Get(name) }

func (q *query) boolean(name string) *bool {
	return optional(q, name, "true or false", strconv.ParseBool)
}

func (q *query) number(name string) *int {
	return optional(q, name, "a whole number", strconv.Atoi)
}

func optional[T any](q *query, name, kind string, parse func(string) (T, error)) *T {
	if q.text(name) == "" {
		return nil
	}
	value, err := parse(q.text(name))
	if err != nil {
		q.err = problem.Invalid(name, "must be %s", kind)
	}
	return &value
}
