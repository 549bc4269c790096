package authenticator

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	maxDevices    = 10
	confirmWithin = 15 * time.Minute
	// retention is how long a record with nothing to verify against is kept.
	retention = 24 * time.Hour
)

// record is all that is known about one subject.
type record struct {
	// Active authenticators, oldest first.
	Active []device `json:"active,omitempty"`
	// Pending is the enrolment that awaits its first code. It may have lapsed.
	Pending  *device       `json:"pending,omitzero"`
	Recovery recoverySet   `json:"recovery,omitzero"`
	Lockout  lockout.State `json:"lockout,omitzero"`
	// Removed keeps the counters of the last few TOTP authenticators that were
	// removed, so that importing one again does not revive its spent codes.
	Removed []removedDevice `json:"removed,omitempty"`
}

var subjects = kind.Declare("auth", kind.Edit((*record).restore), kind.ByAccountID)

func keyOf(subject string) store.Key { return subjects.Key(store.Digest(subject), "authenticators") }

// restore treats as spent every code that could have been spent since the backup.
// For TOTP that rests on the drift in the backup: it misses a clock that has since
// run ahead.
func (r *record) restore(gap kind.Gap) {
	r.Pending, r.Recovery = nil, recoverySet{}
	for i := range r.Active {
		if d := &r.Active[i]; d.Type == wire.TypeHOTP {
			d.NeedsResync = true // No clock tells how far its counter has come.
		} else {
			d.Next = max(d.Next, d.step(gap.RestoreAt)+max(d.Drift, 0)+2) // Past the whole window.
		}
	}
}

type removedDevice struct {
	Fingerprint string `json:"fingerprint"`
	Period      int    `json:"period"`
	Next        int64  `json:"next"`
}

func (r *record) schedule(now time.Time) store.Schedule {
	if len(r.Active) > 0 || r.Recovery.left() > 0 {
		return store.Schedule{}
	}
	return store.Schedule{PurgeAt: r.Lockout.PurgeAt(now.Add(retention))}
}

// devices returns the active authenticators, and a pending one that has not lapsed.
func (r *record) devices(now time.Time) []device {
	if r.Pending == nil || r.Pending.lapsed(now) {
		return r.Active
	}
	return append(slices.Clone(r.Active), *r.Pending)
}

// find returns an active or pending authenticator.
func (r *record) find(id string) (*device, error) {
	if r.Pending != nil && r.Pending.ID == id {
		return r.Pending, nil
	}
	if i := slices.IndexFunc(r.Active, func(d device) bool { return d.ID == id }); i >= 0 {
		return &r.Active[i], nil
	}
	return nil, problem.New(problem.NotFound, "the subject has no authenticator with this id")
}

func full() error {
	return problem.New(problem.InvalidState, "the subject has %d authenticators, the most allowed; remove one first", maxDevices)
}

// enroll makes d the pending authenticator, and returns when it lapses.
func (r *record) enroll(d device, now time.Time) (time.Time, error) {
	if len(r.Active) >= maxDevices {
		return time.Time{}, full()
	}
	d.CreatedAt = now
	r.Pending = &d
	return now.Add(confirmWithin), nil
}

// add makes d active without a confirmation.
func (r *record) add(d device, now time.Time) error {
	held := r.devices(now)
	if slices.ContainsFunc(held, func(other device) bool { return other.fingerprint() == d.fingerprint() }) {
		return problem.New(problem.Exists, "the subject already has an authenticator with this secret")
	}
	if len(held) >= maxDevices {
		return full()
	}
	if r.Pending != nil && r.Pending.lapsed(now) {
		r.Pending = nil // Its place is taken, even for a node whose clock is behind.
	}
	for _, removed := range r.Removed {
		if removed.Fingerprint == d.fingerprint() && removed.Period == d.Period {
			d.Next = max(d.Next, removed.Next)
		}
	}
	d.CreatedAt = now
	r.Active = append(r.Active, d)
	return nil
}

func (r *record) remove(id string) error {
	d, err := r.find(id)
	if err != nil {
		return err
	}
	if d.Type == wire.TypeTOTP && d.Next > 0 {
		kept := r.Removed[max(0, len(r.Removed)-(maxDevices-1)):]
		r.Removed = append(slices.Clone(kept), removedDevice{Fingerprint: d.fingerprint(), Period: d.Period, Next: d.Next})
	}
	if d == r.Pending {
		r.Pending = nil
	}
	r.Active = slices.DeleteFunc(r.Active, func(d device) bool { return d.ID == id })
	if len(r.Active) == 0 {
		r.Recovery = recoverySet{}
	}
	return nil
}

func (r *record) list(now time.Time) wire.AuthenticatorList {
	list := wire.AuthenticatorList{RecoveryCodesLeft: r.Recovery.left()}
	for i, d := range r.devices(now) {
		list.Authenticators = append(list.Authenticators, wire.Authenticator{
			ID: d.ID, Type: d.Type, Active: i < len(r.Active),
			Issuer: d.Issuer, Account: d.Account, Label: d.Label,
			Algorithm: d.Algorithm, Digits: d.Digits, Period: d.Period,
			CreatedAt: d.CreatedAt, LastUsedAt: d.LastUsedAt,
		})
	}
	return list
}
