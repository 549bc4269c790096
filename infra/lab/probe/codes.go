package probe

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/infra/lab/scenario"
)

func (r *runner) maxAttempts() int { return int(*r.Scenario.Code.MaxAttempts) }

// doubleSpend shows one right code many times at once.
func (r *runner) doubleSpend(ctx context.Context, s subject, _ int) (finding, error) {
	code, err := s.issue(ctx)
	if err != nil {
		return finding{}, err
	}
	switch replies := s.burst(ctx, slices.Repeat([]scenario.Values{code}, r.Workers)); {
	case replies[accepted] > 1:
		return violated("one code was accepted %d times out of %d at once", replies[accepted], r.Workers), nil
	case replies[accepted] == 0:
		return unclear("none of %d verifies of a right code was accepted", r.Workers), nil
	case replies[unknown] >= r.Workers/2:
		return unclear("%d of %d verifies got no answer", replies[unknown], r.Workers), nil
	}
	return passed("each code was accepted once out of %d at once", r.Workers), nil
}

// parallelGuesses sends more wrong guesses at once than the limit allows, and
// then the right code.
func (r *runner) parallelGuesses(ctx context.Context, s subject, _ int) (finding, error) {
	code, err := s.issue(ctx)
	if err != nil {
		return finding{}, err
	}
	guesses, err := wrongGuesses(code, r.Workers)
	if err != nil {
		return finding{}, err
	}
	replies, limit := s.burst(ctx, guesses), r.maxAttempts()
	switch last := s.verify(ctx, code); {
	case replies[accepted] > 0:
		return violated("a wrong code was accepted"), nil
	case s.wrong != nil && replies[refused] > limit:
		return violated("%d of %d guesses at once were compared; the limit is %d", replies[refused], r.Workers, limit), nil
	case last == accepted && replies[refused] >= limit:
		return violated("the right code was accepted after %d wrong guesses at once; the limit is %d", replies[refused], limit), nil
	case last == unknown, replies[unknown] >= r.Workers/2:
		return unclear("too many guesses got no answer"), nil
	case replies[refused] == 0:
		return unclear("every guess was turned away"), nil
	}
	return passed("%d guesses at once bought no more than %d attempts", r.Workers, limit), nil
}

// falseAlarm bounds the chance that hiddenGuesses blames a correct service.
const falseAlarm = 1e-6

// hiddenGuesses is for a service whose answers do not show which guesses it
// compared. It hides the right code at a random place in each burst. A service
// that compares k of n guesses can find it no more than k times in n.
func (r *runner) hiddenGuesses(ctx context.Context) (finding, error) {
	chance := float64(r.maxAttempts()) / float64(r.Workers)
	if atLeast(r.Trials, r.Trials, chance) > falseAlarm {
		return unclear(`without "wrong" in the scenario, this takes more --trials or --workers`), nil
	}
	found := 0
	for range r.Trials {
		err := r.asSubject(ctx, r.codeSubject(), func(s subject) error {
			code, err := s.issue(ctx)
			if err != nil {
				return err
			}
			guesses, err := wrongGuesses(code, r.Workers-1)
			if err == nil && s.burst(ctx, slices.Insert(guesses, rand.N(r.Workers), code))[accepted] > 0 {
				found++
			}
			return err
		})
		if err != nil {
			return finding{}, err
		}
	}
	seen := fmt.Sprintf("a right code hidden among %d guesses at once was accepted in %d of %d bursts", r.Workers, found, r.Trials)
	if atLeast(found, r.Trials, chance) <= falseAlarm {
		return violated("%s; a limit of %d allows about %.0f", seen, r.maxAttempts(), chance*float64(r.Trials)), nil
	}
	return passed("%s, which a limit of %d can explain", seen, r.maxAttempts()), nil
}

// atLeast is the chance of k or more successes in n tries, each of chance p < 1.
func atLeast(k, n int, p float64) (sum float64) {
	ways := 1.0
	for i := n; i >= k; i-- {
		sum += ways * math.Pow(p, float64(i)) * math.Pow(1-p, float64(n-i))
		ways *= float64(i) / float64(n-i+1)
	}
	return sum
}

// wrongGuesses returns n different values in the shape of the right one, so that
// the service cannot set them aside as malformed or as repeats.
func wrongGuesses(right scenario.Values, n int) ([]scenario.Values, error) {
	seen := map[string]bool{right.Value: true}
	var guesses []scenario.Values
	for range 100 * n {
		guess := right
		guess.Value = strings.Map(randomLike, right.Value)
		if !seen[guess.Value] {
			seen[guess.Value] = true
			if guesses = append(guesses, guess); len(guesses) == n {
				return guesses, nil
			}
		}
	}
	return nil, errors.New("the value has too few letters and digits to make wrong guesses like it")
}

// randomLike draws a character of the same class, from those that decimal, hex and
// base32 alphabets share.
func randomLike(c rune) rune {
	switch {
	case c >= '0' && c <= '9':
		return '2' + rand.N[rune](6)
	case c >= 'a' && c <= 'z':
		return 'a' + rand.N[rune](6)
	case c >= 'A' && c <= 'Z':
		return 'A' + rand.N[rune](6)
	}
	return c
}
