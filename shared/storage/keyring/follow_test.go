package keyring_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/shared/storage/keyring"
)

// vault is a keyring's source that a test can change and break.
type vault struct {
	mu    sync.Mutex
	text  []byte
	err   error
	reads int
}

func (v *vault) read(context.Context) ([]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reads++
	return v.text, v.err
}

// add returns the ID of a new key, and a message that another node sealed under it.
func (v *vault) add(t *testing.T) (id string, sealed []byte) {
	t.Helper()
	var err error
	if v.text, id, err = keyring.Add(v.text); err != nil {
		t.Fatal(err)
	}
	return id, sealWith(t, v.load(t))
}

func (v *vault) load(t *testing.T) *keyring.Keyring {
	t.Helper()
	ring, err := keyring.Load(t.Context(), v.read)
	if err != nil {
		t.Fatal(err)
	}
	return ring
}

func sealWith(t *testing.T, ring *keyring.Keyring) []byte {
	t.Helper()
	sealed, err := ring.Seal([]byte("message"), nil)
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func following(t *testing.T, test func(t *testing.T, v *vault, node *keyring.Keyring)) {
	synctest.Test(t, func(t *testing.T) {
		v := &vault{text: keyring.Generate()}
		test(t, v, v.load(t))
	})
}

func TestABurstUnderANewKeyCostsOneRead(t *testing.T) {
	following(t, func(t *testing.T, v *vault, node *keyring.Keyring) {
		_, sealed := v.add(t)
		before := v.reads
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				if _, err := node.Open(sealed, nil); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		if reads := v.reads - before; reads != 1 {
			t.Errorf("the source was read %d times", reads)
		}
	})
}

func TestTheStoreChoosesTheSealingKey(t *testing.T) {
	following(t, func(t *testing.T, v *vault, node *keyring.Keyring) {
		sealsUnder := func(storeSays string) string {
			if err := node.RefreshSealingKey(t.Context(), func(context.Context) (string, error) { return storeSays, nil }); err != nil {
				t.Fatal(err)
			}
			id, _ := keyring.KeyID(sealWith(t, node))
			return id
		}
		added, _ := v.add(t)
		time.Sleep(time.Hour)
		if id := sealsUnder("k1"); id != "k1" {
			t.Errorf("sealed under %s, which was only added", id)
		}
		time.Sleep(keyring.SealingKeyTTL)
		if id := sealsUnder(added); id != added {
			t.Errorf("sealed under %s after the store switched to %s", id, added)
		}
	})
}

func TestKnownKeysOutliveABrokenSource(t *testing.T) {
	for name, damage := range map[string]func(*vault){
		"away":               func(v *vault) { v.err = errors.New("unreachable") },
		"half written":       func(v *vault) { v.text = v.text[:20] },
		"another deployment": func(v *vault) { v.text = keyring.Generate() },
	} {
		t.Run(name, func(t *testing.T) {
			following(t, func(t *testing.T, v *vault, node *keyring.Keyring) {
				old := sealWith(t, node)
				_, unseen := v.add(t)
				damage(v)
				time.Sleep(time.Hour)
				if _, err := node.Open(old, nil); err != nil {
					t.Error(err)
				}
				if _, err := node.Open(unseen, nil); !errors.Is(err, keyring.ErrUnknownKey) || !strings.Contains(err.Error(), "could not be read again") {
					t.Errorf("got %v, want the cause named", err)
				}
			})
		})
	}
}

func TestANodeForgetsARetiredKeyWithinFiveMinutes(t *testing.T) {
	following(t, func(t *testing.T, v *vault, node *keyring.Keyring) {
		old := sealWith(t, node)
		v.add(t)
		var err error
		if v.text, err = keyring.Remove(v.text, "k1"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Minute)
		if _, err := node.Open(old, nil); !errors.Is(err, keyring.ErrUnknownKey) {
			t.Errorf("got %v, want ErrUnknownKey", err)
		}
	})
}
