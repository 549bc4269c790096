package token

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestARestoreRevivesNoValue(t *testing.T) {
	for _, kind := range []wire.TokenKind{wire.KindCode, wire.KindRotating} {
		asked := refreshRequest{Options: options{Kind: kind, TTLSeconds: 60, GraceSeconds: 30, Digits: 10, MaxAttempts: 9, MaxRefreshes: 9}}
		issue := func(r *record) string {
			if err := r.refresh(asked, start); err != nil {
				t.Fatal(err)
			}
			return r.current().Value
		}
		original := record{Seed: newSeed()}
		before := issue(&original)
		original.Lockout.Fail(start, 9)
		backup, err := json.Marshal(original)
		if err != nil {
			t.Fatal(err)
		}
		after := issue(&original)

		body, err := Restored(backup, start)
		if err != nil {
			t.Fatal(err)
		}
		var restored record
		if err := json.Unmarshal(body, &restored); err != nil {
			t.Fatal(err)
		}
		if restored.Lockout.Failures != 1 {
			t.Errorf("%s: the count of wrong guesses became %d", kind, restored.Lockout.Failures)
		}
		fresh := issue(&restored) // It has the version and the expiry of after.
		for _, value := range []string{before, after} {
			if restored.verify(verifyRequest{Value: value}, start).refusal == nil {
				t.Errorf("%s: %s was accepted", kind, value)
			}
		}
		if v := restored.verify(verifyRequest{Value: fresh}, start); v.refusal != nil {
			t.Errorf("%s: a new value: %v", kind, v.refusal)
		}
	}
}
