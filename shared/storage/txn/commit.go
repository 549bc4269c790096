package txn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// ErrUnknownOutcome means that a commit may or may not have been applied.
var ErrUnknownOutcome = errors.New("the outcome of the commit is unknown")

// maxResends bounds how often a commit that got no answer is sent again.
const maxResends = 3

// commit returns ErrConflict or ErrBusy only if nothing was or will be written.
func (tx *Tx) commit() error {
	if len(tx.changes) == 0 {
		return nil
	}
	if err := tx.db.Keyring.RefreshSealingKey(tx.ctx, tx.db.sealingKey); err != nil {
		return err
	}
	writes := make([]store.Write, len(tx.changes))
	for i, change := range tx.changes {
		var err error
		if writes[i], err = tx.write(change); err != nil {
			return err
		}
	}
	for _, key := range tx.dependencies {
		if tx.changeOf(key) < 0 {
			writes = append(writes, store.Write{Record: store.Record{Key: key}, Expect: tx.reads[key].revision(), CheckOnly: true})
		}
	}
	err := tx.db.Store.Commit(tx.ctx, writes...)
	if err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrBusy) || errors.Is(err, store.ErrInvalid) {
		return err
	}
	return tx.resolve(writes, err)
}

func (tx *Tx) write(c change) (write store.Write, err error) {
	var read envelope
	if !c.create {
		read = tx.reads[c.key]
	}
	write = store.Write{Record: store.Record{Key: c.key}, Expect: read.revision(), Delete: c.body == nil}
	if !write.Delete {
		next := read.next(c.body)
		write.Revision, write.Schedule = next.revision(), c.schedule
		write.Data, err = next.seal(tx.db.Keyring.Seal, c.key)
	}
	return write, err
}

// resolve finds the outcome of a commit that got no answer, by sending it again.
// Only one of the copies can apply. After a conflict, the records tell whether the
// first has applied, or whether it never can.
func (tx *Tx) resolve(writes []store.Write, cause error) error {
	for attempt, resends := 0, 0; resends < maxResends && pause(tx.ctx, attempt) == nil; attempt++ {
		switch err := tx.db.Store.Commit(tx.ctx, writes...); {
		case err == nil:
			return nil
		case errors.Is(err, store.ErrBusy):
			continue // It may be busy with the first copy, and that is worth waiting for.
		case errors.Is(err, store.ErrConflict):
			switch tx.outcomeOfAll(writes) {
			case applied:
				return nil
			case lost:
				return store.ErrConflict
			case unknown:
			}
		}
		resends++
	}
	return fmt.Errorf("%w: %w", ErrUnknownOutcome, cause)
}

// outcome is what a record shows of a write, from the weakest evidence to the strongest.
type outcome int

const (
	unknown outcome = iota
	// lost is weaker than applied: a record that was deleted and made anew has a new history.
	lost
	applied
)

// outcomeOfAll takes the strongest evidence, since a commit is all or nothing.
func (tx *Tx) outcomeOfAll(writes []store.Write) outcome {
	verdict, unread, blocked := unknown, false, false
	// Checks are read first. Otherwise the commit could land after its own records
	// were read, and a check that then changed would make it look lost.
	for _, write := range slices.Backward(writes) {
		if write.CheckOnly && write.Expect == 0 {
			continue // This blocks nothing for good, since the record may be deleted again.
		}
		now, err := tx.db.read(tx.ctx, write.Key)
		unread, blocked = unread || err != nil, blocked || now.revision() != write.Expect
		if write.CheckOnly {
			continue
		}
		if verdict = max(verdict, outcomeOf(write, now)); verdict == applied {
			return applied
		}
	}
	if unread || !blocked {
		return unknown
	}
	return verdict
}

// outcomeOf looks for a write in its record's recent revisions.
func outcomeOf(write store.Write, now envelope) outcome {
	switch {
	case now.revision() == 0:
		return unknown
	case slices.Contains(now.revisions, write.Revision):
		return applied
	case slices.Contains(now.revisions, write.Expect):
		return lost // The history reaches back to what we read, and we are not in it.
	case write.Expect == 0 && len(now.revisions) < rememberedRevisions:
		return lost // The history is whole, and someone else began it.
	}
	return unknown
}
