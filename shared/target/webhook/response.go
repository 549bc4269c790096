package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
)

// maxChain is a change and its 64 ancestors.
const maxChain = 65

type response struct {
	status int
	body   []byte
}

// outcome is what the response means for a delivery.
func (r response) outcome() error {
	if r.status/100 == 2 {
		return nil
	}
	// Only a problem's code and detail are repeated: any other body may echo the request.
	var details problem.Error
	if json.Unmarshal(r.body, &details) != nil {
		details = problem.Error{}
	}
	parts := []string{strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", r.status, http.StatusText(r.status))), string(details.Code), details.Detail}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
	switch {
	case r.status == http.StatusConflict:
		return conflictOf(details, text)
	case r.status == http.StatusRequestTimeout, r.status == http.StatusTooManyRequests, r.status/100 == 5:
		return errors.New(text)
	case r.status/100 == 3:
		return target.Rejected("%s; redirects are not followed, so put the final address in url", text)
	}
	return target.Rejected("%s", text)
}

// nodeVersion is the version that a Lockstep node gave the delta, or the one at which
// it has diverged. It is zero for any other response. A later change's version doesn't
// count: that change keeps its own when it comes here.
func (r response) nodeVersion() int64 {
	var applied wire.DeltaApplied
	if json.Unmarshal(r.body, &applied) == nil && applied.Status == wire.Committed && !applied.Superseded {
		return applied.Version
	}
	var refusal problem.Error
	if json.Unmarshal(r.body, &refusal) == nil && refusal.Code == problem.Diverged {
		return refusal.CurrentVersion
	}
	return 0
}

// conflictOf explains why a force cannot work, if the receiver has not named its chain.
// The explanation comes first, because a long error is cut at its end.
func conflictOf(details problem.Error, text string) *target.Refusal {
	if details.Code == problem.Disabled { // No force gets past that.
		return &target.Refusal{Reason: wire.ReasonRejected, Detail: text, Closed: true}
	}
	conflict := target.Conflict("%s", text)
	conflict.Closed = details.Code == problem.InvalidState
	if conflict.Chain = chainOf(details); conflict.Chain != nil {
		return conflict
	}
	missing := "only the receiver can overwrite what it holds; resolve the conflict there, then retry"
	if details.Code == problem.Diverged {
		missing = "a force needs allowForce on the other node's source; set it, retry, and then force"
	}
	conflict.Detail, conflict.Unforcible = missing+" ("+text+")", true
	return conflict
}

// chainOf returns the IDs that a conflict names, up to the first that is not an
// ID, since they are stored and sent on.
func chainOf(details problem.Error) []string {
	var chain []string
	for _, id := range append([]string{details.CurrentDeltaID}, details.Ancestors...) {
		if len(chain) == maxChain || field.DeltaID("deltaId", id) != nil {
			break
		}
		chain = append(chain, id)
	}
	return chain
}
