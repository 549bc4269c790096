package probe

import (
	"context"
	"math/bits"
	"time"
)

// timing is when a resend comes, seen from the last guess.
type timing string

const (
	before timing = "before"
	during timing = "during"
	after  timing = "after"
)

// timings starts with before, which measures the pace for during.
var timings = []timing{before, during, after}

// pace is how long the service takes over each request by itself.
type pace struct{ resend, guess time.Duration }

// waits gives the delays of the two requests in the nth overlap, from 0. Most services
// read the count of guesses first, so every fourth starts both at once. In the others
// the guess starts at 1/2, 1/4, 3/4, 1/8 and so on of the time in which they can
// overlap.
func (p pace) waits(n int) (resend, guess time.Duration) {
	if n%4 == 0 {
		return 0, 0
	}
	lag := (p.guess+p.resend)*time.Duration(bits.Reverse8(uint8((n-n/4)%256)))/256 - p.guess
	return max(-lag, 0), max(lag, 0)
}

// guessesAfterResend uses up the attempts one by one, and asks for a new code
// before, during or after the last of them. Then even the right code must fail.
func (r *runner) guessesAfterResend(ctx context.Context, s subject, trial int) (finding, error) {
	first, err := s.issue(ctx)
	if err != nil {
		return finding{}, err
	}
	limit := r.maxAttempts()
	guesses, err := wrongGuesses(first, limit)
	if err != nil {
		return finding{}, err
	}
	replies := map[reply]int{}
	for _, guess := range guesses[1:] {
		replies[s.verify(ctx, guess)]++
	}
	var resent, guessed answer
	resend := func(ctx context.Context) { resent = s.askForValue(ctx) }
	guess := func(ctx context.Context) { guessed = s.send(ctx, s.flow.Verify, guesses[0]) }
	when := timings[trial%len(timings)]
	switch when {
	case before:
		if resend(ctx); resent.ok() {
			guesses[0].Issued = resent.body // The guess belongs to the new challenge.
		}
		guess(ctx)
		r.pace = pace{resend: resent.took, guess: guessed.took}
	case during:
		resendWaits, guessWaits := r.pace.waits(trial / len(timings))
		s.together(ctx, 2, func(ctx context.Context, i int) {
			if i == 0 {
				pause(ctx, resendWaits)
				resend(ctx)
			} else {
				pause(ctx, guessWaits)
				guess(ctx)
			}
		})
	case after:
		guess(ctx)
		resend(ctx)
	}
	replies[s.meaning(guessed)]++
	second, err := s.issued(ctx, resent)
	switch {
	case declined(err) && when == before:
		return unclear("the service allows no resend this soon: %v", err), nil
	case declined(err):
		return finding{}, nil // Refusing to resend a locked code is right, yet shows no resend.
	case err != nil:
		return finding{}, err
	}
	last := s.verify(ctx, second)
	switch bought := last == accepted && replies[refused] >= limit; {
	case guesses[0].Value == second.Value:
		return unclear("a guess hit the new code by chance"), nil
	case replies[accepted] > 0:
		return violated("a wrong code was accepted"), nil
	case bought && when == during && s.wrong == nil:
		// The resend may have ended the old code, leaving nothing to compare or count.
		return suspected(`a guess during a resend was not counted; without "wrong" in the scenario, nothing shows if it was compared`), nil
	case bought:
		return violated("a code resent %s the last of %d wrong guesses was accepted; the limit is %d", when, limit, limit), nil
	case last == accepted, last == unknown, replies[unknown] > 0, replies[refused] == 0:
		return unclear("only %d of %d wrong guesses were compared", replies[refused], limit), nil
	}
	return passed("a resend bought no attempt beyond %d", limit), nil
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
