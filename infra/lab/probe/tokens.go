package probe

import (
	"context"
	"sync"
	"time"

	"github.com/lockstep/lockstep/infra/lab/scenario"
)

// verifiesEach is how often a verifier shows its value in one trial.
const verifiesEach = 3

// overlap collects the results of one trial's refreshes and verifies.
type overlap struct {
	sync.Mutex
	values                                  []scenario.Values
	answered, unanswered, replaced, wrongly int
	// open is set if a refresh may have made a value that it never returned.
	open    bool
	failure error
}

// refusalsDuringRefresh has half of the workers replace a token and verify what
// they get, while the others verify the value from before.
func (r *runner) refusalsDuringRefresh(ctx context.Context, s subject, _ int) (finding, error) {
	first, err := s.issue(ctx)
	if err != nil {
		return finding{}, err
	}
	grace := time.Duration(*r.Scenario.Token.GraceSeconds) * time.Second
	var o overlap
	// No value can be replaced before the first worker starts, so each is good
	// for the grace from then.
	began := sync.OnceValue(time.Now)
	s.together(ctx, r.Workers, func(ctx context.Context, worker int) {
		goodUntil := began().Add(grace)
		if worker%2 == 0 {
			for range verifiesEach {
				o.count(s.verify(ctx, first), goodUntil)
			}
		} else if next, err := s.issue(ctx); o.refreshed(next, err) {
			o.count(s.verify(ctx, next), goodUntil)
		}
	})
	// Once all is quiet, a value that another refresh overwrote is refused for certain.
	during, survivors := o.answered, 0
	for _, value := range o.values {
		got := s.verify(ctx, value)
		if o.count(got, began().Add(grace)); got != refused {
			survivors++
		}
	}
	switch {
	case o.wrongly > 0:
		return violated("%d of %d verifies were refused inside the grace of %v", o.wrongly, o.answered, grace), nil
	case len(o.values) == 0:
		return unclear("no refresh succeeded: %v", o.failure), nil
	case survivors == 0 && !o.open: // Whatever the grace, the last value is good.
		return violated("after %d refreshes at once, none of their values is accepted", len(o.values)), nil
	case during <= o.unanswered:
		return unclear("%d verifies failed or were turned away", o.unanswered), nil
	}
	found := passed("no value was refused inside the grace of %v", grace)
	found.rightRefusals = o.replaced
	return found, nil
}

func (o *overlap) refreshed(value scenario.Values, err error) bool {
	o.Lock()
	defer o.Unlock()
	if err != nil {
		o.failure, o.open = err, o.open || !declined(err)
		return false
	}
	o.values = append(o.values, value)
	return true
}

func (o *overlap) count(got reply, goodUntil time.Time) {
	inGrace := time.Now().Before(goodUntil)
	o.Lock()
	defer o.Unlock()
	switch {
	case got == unknown, got == turnedAway:
		o.unanswered++
		return
	case got == refused && inGrace:
		o.wrongly++
	case got == refused:
		o.replaced++
	}
	o.answered++
}
