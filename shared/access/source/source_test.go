package source_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/shared/access/source"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

type fixture struct {
	*testing.T
	sources source.Registry
}

func simulate(t *testing.T, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) {
		ring, err := keyring.Parse(keyring.Generate())
		if err != nil {
			t.Fatal(err)
		}
		test(fixture{t, source.Registry{DB: &txn.DB{Store: &memstore.Store{}, Keyring: ring}}})
	})
}

// put returns the secret that the answer shows.
func (f fixture) put(secret *string, graceSeconds *int) string {
	f.Helper()
	answer, err := f.sources.Put(f.Context(), "till", wire.SourceRequest{Users: []string{"*"}, Secret: secret, GraceSeconds: graceSeconds})
	if err != nil {
		f.Fatal(err)
	}
	return answer.Secret
}

func (f fixture) authenticate(name, secret string) error {
	header, body := http.Header{}, []byte("{}")
	if err := signing.Sign(header, secret, "m1", time.Now(), body); err != nil {
		f.Fatal(err)
	}
	_, _, err := f.sources.Authenticate(f.Context(), name, header, body)
	return err
}

func (f fixture) expect(want problem.Code, secrets ...string) {
	f.Helper()
	for i, secret := range secrets {
		if got := problem.CodeOf(f.authenticate("till", secret)); got != want {
			f.Errorf("secret %d: got %q, want %q", i, got, want)
		}
	}
}

func TestAMadeSecretIsShownOnceAndKept(t *testing.T) {
	simulate(t, func(f fixture) {
		made := f.put(nil, nil)
		list, err := f.sources.List(f.Context())
		if again := f.put(nil, nil); again != "" || err != nil || list.Sources[0].Secret != "" {
			f.Errorf("shown again: %q, %+v, %v", again, list, err)
		}
		f.expect("", made)
		if err := f.sources.Delete(f.Context(), "till"); err != nil {
			f.Fatal(err)
		}
		f.expect(problem.BadSignature, made)
	})
}

func TestAReplacedSecretWorksForItsGrace(t *testing.T) {
	simulate(t, func(f fixture) {
		first, second, third := f.put(nil, nil), signing.NewSecret(), signing.NewSecret()
		f.put(&second, nil)
		time.Sleep(23 * time.Hour)
		f.put(&second, nil) // A repeated PUT neither ends nor extends the grace.
		f.put(&third, nil)
		f.expect("", first, second, third)
		time.Sleep(time.Hour)
		f.expect(problem.BadSignature, first)
		f.expect("", second, third)
		f.put(nil, new(0))
		f.expect(problem.BadSignature, second)
		f.expect("", third)
	})
}

func TestAnUnknownSourceLooksLikeAWrongSecret(t *testing.T) {
	simulate(t, func(f fixture) {
		secret := f.put(nil, nil)
		want := f.authenticate("till", signing.NewSecret())
		for _, name := range []string{"other", "Not A Name"} {
			if got := f.authenticate(name, secret); got == nil || got.Error() != want.Error() {
				f.Errorf("%s: got %v, want %v", name, got, want)
			}
		}
	})
}
