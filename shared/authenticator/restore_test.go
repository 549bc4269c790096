package authenticator

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// backUp returns a function that restores the subject's record as it is now.
func (f world) backUp() (restore func()) {
	var backup jsontext.Value
	f.Expect(f.Service.DB.Update(f.Context(), func(tx *txn.Tx) error {
		_, err := tx.Get(keyOf(subject), &backup)
		return err
	}), accepted)
	return func() {
		item := kind.Item{Key: keyOf(subject), Body: backup}
		_, err := kind.Restore(&item, kind.Gap{RestoreAt: *f.Now})
		f.Expect(err, accepted)
		f.Expect(f.Service.DB.Update(f.Context(), func(tx *txn.Tx) error {
			_, err := tx.Get(keyOf(subject), new(record))
			tx.Put(keyOf(subject), jsontext.Value(item.Body), store.Schedule{})
			return err
		}), accepted)
	}
}

func TestARestoreRevivesNoCodeSpentSinceTheBackup(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	fob := f.add(hotpWith(otherSecret, 0), accepted)
	recovery := f.recoveryCodes()[0]
	restore := f.backUp()

	f.Wait(day)
	spent := []string{f.phone(rfcSecret, 1), f.codeAt(otherSecret, 0), recovery}
	for _, value := range spent {
		f.verify(value, accepted)
	}
	restore()
	for _, value := range spent {
		f.verify(value, problem.Mismatch)
	}

	f.Wait(2 * period)
	f.verify(f.phone(rfcSecret, 0), accepted)
	f.resync(fob, f.codeAt(otherSecret, 1), f.codeAt(otherSecret, 2), accepted)
	f.verify(f.codeAt(otherSecret, 3), accepted)
}
