package token

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/kind"
)

func TestARestoreRevivesNoValue(t *testing.T) {
	for _, tokenKind := range []wire.TokenKind{wire.KindCode, wire.KindRotating} {
		asked := refreshRequest{Options: options{Kind: tokenKind, TTLSeconds: 60, GraceSeconds: 30, Digits: 10, MaxAttempts: 9, MaxRefreshes: 9}}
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

		item := kind.Item{Key: name{}.key(), Body: backup}
		if keep, err := kind.Restore(&item, kind.Gap{RestoreAt: start}); err != nil || !keep {
			t.Fatal(keep, err)
		}
		var restored record
		if err := json.Unmarshal(item.Body, &restored); err != nil {
			t.Fatal(err)
		}
		if restored.Lockout.Failures != 1 {
			t.Errorf("%s: the count of wrong guesses became %d", tokenKind, restored.Lockout.Failures)
		}
		fresh := issue(&restored) // It has the version and the expiry of after.
		for _, value := range []string{before, after} {
			if restored.verify(Presented{Value: value}, start).refusal == nil {
				t.Errorf("%s: %s was accepted", tokenKind, value)
			}
		}
		if v := restored.verify(Presented{Value: fresh}, start); v.refusal != nil {
			t.Errorf("%s: a new value: %v", tokenKind, v.refusal)
		}
	}
}
