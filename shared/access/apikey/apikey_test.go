package apikey_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// fixture is a store that can fail, a clock, and a node that checks keys.
type fixture struct {
	*testing.T
	apikey.Registry
	records failingStore
	now     time.Time
	checker *apikey.Checker
}

type failingStore struct {
	memstore.Store
	down bool
}

func (s *failingStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if s.down {
		return store.Record{}, errors.New("down")
	}
	return s.Store.Get(ctx, key)
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, now: time.Now()}
	ring, err := keyring.Parse(keyring.Generate())
	f.want("", err)
	f.DB = &txn.DB{Store: &f.records, Keyring: ring, Clock: func() time.Time { return f.now }}
	f.checker = apikey.NewChecker(f.DB)
	return f
}

func (f *fixture) want(code problem.Code, err error) {
	f.Helper()
	if problem.CodeOf(err) != code {
		f.Fatalf("got %v, want %q", err, code)
	}
}

func (f *fixture) create(name string, scopes ...wire.Scope) string {
	f.Helper()
	key, err := f.Create(f.Context(), apikey.Caller{}, wire.CreateKeyRequest{Name: name, Scopes: scopes})
	f.want("", err)
	return key.Key
}

func (f *fixture) check(secret string, code problem.Code) apikey.Key {
	f.Helper()
	key, err := f.checker.Check(f.Context(), secret)
	f.want(code, err)
	return key
}

func (f *fixture) lists(want string) {
	f.Helper()
	list, err := f.List(f.Context())
	f.want("", err)
	var got []string
	for _, key := range list.Keys {
		got = append(got, fmt.Sprint(key.Name, key.Scopes, key.Key))
	}
	if strings.Join(got, " ") != want {
		f.Errorf("the keys are %q, want %s", got, want)
	}
}

func TestAKeyWorksAtOnceAndOnlyForItsScopes(t *testing.T) {
	f := newFixture(t)
	secret := f.create("web", wire.ScopePasswords, wire.ScopeTokens, wire.ScopeTokens)
	key := f.check(secret, "")
	if !key.Allows(wire.ScopeTokens) || !key.Allows(wire.ScopeReset, wire.ScopePasswords) || key.Allows(wire.ScopeReset) || key.Allows(wire.ScopeAdmin) {
		t.Errorf("the scopes are %v", key.Scopes)
	}
	if !f.check(f.create("ops", wire.ScopeAdmin), "").Allows(wire.ScopeReset) {
		t.Error("admin does not include reset")
	}
	for _, other := range []string{"", "web", key.ID, secret + " ", strings.ToLower(secret), secret[:len(secret)-1]} {
		f.check(other, problem.Unauthorized)
	}
	f.lists("ops[admin] web[tokens passwords]")
}

func TestADeletedKeyStopsOnEveryNodeWithinThirtySeconds(t *testing.T) {
	for name, pass := range map[string]func(f *fixture, secret string){
		"in steady use": func(f *fixture, secret string) {
			for range 30 {
				_, _ = f.checker.Check(f.Context(), secret)
				f.now = f.now.Add(time.Second)
			}
		},
		"with the clock set back":  func(f *fixture, _ string) { f.now = f.now.Add(30*time.Second - time.Hour) },
		"at once on the same node": func(f *fixture, _ string) { f.checker.Forget() },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			secret := f.create("web", wire.ScopeTokens)
			f.check(secret, "")
			f.want("", f.Delete(t.Context(), "web"))
			f.want(problem.NotFound, f.Delete(t.Context(), "web"))
			f.create("web", wire.ScopeTokens) // The name does not bring the old secret back.
			pass(f, secret)
			f.check(secret, problem.Unauthorized)
		})
	}
}

func TestAFailingStoreNeitherRefusesAKeyNorExtendsItsTrust(t *testing.T) {
	f := newFixture(t)
	secret := f.create("web", wire.ScopeTokens)
	f.check(secret, "")
	f.records.down = true
	f.check(secret, "")
	f.now = f.now.Add(30 * time.Second)
	f.check(secret, problem.Unavailable)
}

func TestTheStoreHoldsNoSecretEvenUnsealed(t *testing.T) {
	f := newFixture(t)
	secret := f.create("web", wire.ScopeTokens)
	f.want("", f.records.Scan(t.Context(), store.Key{}, func(record store.Record) error {
		item, err := f.DB.Open(record)
		if strings.Contains(fmt.Sprint(item.Key, string(item.Body)), secret) {
			t.Errorf("%v holds the secret", item.Key)
		}
		return err
	}))
}

func TestABadRequestMakesNoKey(t *testing.T) {
	f := newFixture(t)
	tokens := []wire.Scope{wire.ScopeTokens}
	for _, request := range []wire.CreateKeyRequest{
		{Scopes: tokens}, {Name: "a b", Scopes: tokens}, {Name: strings.Repeat("a", 300), Scopes: tokens},
		{Name: "web"}, {Name: "web", Scopes: []wire.Scope{wire.ScopeTokens, "root"}},
	} {
		_, err := f.Create(t.Context(), apikey.Caller{}, request)
		f.want(problem.InvalidRequest, err)
	}
	f.lists("")
}

func TestOneNameGoesToOneRequestAndItsRepeats(t *testing.T) {
	f := newFixture(t)
	secrets := make([]string, 20)
	var callers sync.WaitGroup
	for i := range secrets {
		callers.Go(func() {
			caller := apikey.Caller{Idempotency: &idempotency.Key{Value: fmt.Sprint(i % 2)}}
			key, err := f.Create(t.Context(), caller, wire.CreateKeyRequest{Name: "web", Scopes: []wire.Scope{wire.ScopeTokens}})
			secrets[i] = key.Key + string(problem.CodeOf(err))
		})
	}
	callers.Wait()
	slices.Sort(secrets)
	if want := slices.Concat(slices.Repeat([]string{"exists"}, 10), slices.Repeat(secrets[19:], 10)); !slices.Equal(secrets, want) {
		t.Errorf("got %q", secrets)
	}
	f.check(secrets[19], "")
}

func TestTheFirstAdminKeyIsMadeOnce(t *testing.T) {
	f := newFixture(t)
	if f.Bootstrap(t.Context(), "short") == nil {
		t.Error("a short secret was taken")
	}
	first, second := apikey.NewSecret(), apikey.NewSecret()
	f.want("", f.Bootstrap(t.Context(), first))
	f.want("", f.Bootstrap(t.Context(), second))
	f.check(first, "")
	f.check(second, problem.Unauthorized)
	f.want("", f.Delete(t.Context(), "admin"))
	f.want("", f.Bootstrap(t.Context(), first))
	f.lists("")
}

func TestReplacingTheAdminKeyEndsTheLostOne(t *testing.T) {
	f := newFixture(t)
	lost, err := f.ReplaceAdmin(t.Context())
	f.want("", err)
	found, err := f.ReplaceAdmin(t.Context())
	f.want("", err)
	f.want("", f.Bootstrap(t.Context(), lost))
	f.check(lost, problem.Unauthorized)
	f.check(found, "")
	f.lists("admin[admin]")
}
