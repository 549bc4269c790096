package token

import (
	"testing"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

func BenchmarkValidation(b *testing.B) {
	b.Run("refresh", func(b *testing.B) {
		request := wire.RefreshRequest{Subject: "alice@example.org", Purpose: new("login"), TTLSeconds: new(600), Digits: new(8)}
		for b.Loop() {
			if _, err := parseRefresh(request); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("verify", func(b *testing.B) {
		request := wire.VerifyTokenRequest{Subject: "alice@example.org", Purpose: new("login"), Value: "12345678"}
		for b.Loop() {
			if _, err := Present(request); err != nil {
				b.Fatal(err)
			}
		}
	})
}
