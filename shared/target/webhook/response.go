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

type answer struct {
	status int
	body   []byte
}

// outcome is what the answer means for a delivery.
func (a answer) outcome() error {
	if a.status/100 == 2 {
		return nil
	}
	// Only a problem's code and detail are repeated: any other body may echo the request.
	var said problem.Error
	if json.Unmarshal(a.body, &said) != nil {
		said = problem.Error{}
	}
	parts := []string{strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", a.status, http.StatusText(a.status))), string(said.Code), said.Detail}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
	switch {
	case a.status == http.StatusConflict:
		return conflictOf(said, text)
	case a.status == http.StatusRequestTimeout, a.status == http.StatusTooManyRequests, a.status/100 == 5:
		return errors.New(text)
	case a.status/100 == 3:
		return target.Rejected("%s; redirects are not followed, so put the final address in url", text)
	}
	return target.Rejected("%s", text)
}

// nodeVersion is the version that a Lockstep node gave the delta, or the one at which
// it has diverged. It is zero for any other answer. A later change's version doesn't
// count: that change keeps its own when it comes here.
func (a answer) nodeVersion() int64 {
	var applied wire.DeltaApplied
	if json.Unmarshal(a.body, &applied) == nil && applied.Status == wire.Committed && !applied.Superseded {
		return applied.Version
	}
	var refusal problem.Error
	if json.Unmarshal(a.body, &refusal) == nil && refusal.Code == problem.Diverged {
		return refusal.CurrentVersion
	}
	return 0
}

// conflictOf says what a force lacks, if the receiver has not named its chain.
// That comes first, because a long error is cut at its end.
func conflictOf(said problem.Error, text string) *target.Refusal {
	conflict := target.Conflict("%s", text)
	if conflict.Chain = chainOf(said); conflict.Chain != nil {
		return conflict
	}
	missing := "only the receiver can overwrite what it holds; settle the conflict there, then retry"
	if said.Code == problem.Diverged {
		missing = "a force needs allowForce on the other node's source; set it, retry, and then force"
	}
	conflict.Detail, conflict.Unforcible = missing+" ("+text+")", true
	return conflict
}

// chainOf returns the IDs that a conflict names, up to the first that is not an
// ID, since they are stored and sent on.
func chainOf(said problem.Error) []string {
	var chain []string
	for _, id := range append([]string{said.CurrentDeltaID}, said.Ancestors...) {
		if len(chain) == maxChain || field.DeltaID("deltaId", id) != nil {
			break
		}
		chain = append(chain, id)
	}
	return chain
}
