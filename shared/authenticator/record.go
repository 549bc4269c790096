package authenticator

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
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
	// Removed keeps the place of the last few TOTP authenticators that were
	// removed, so that importing one again does not revive its spent codes.
	Removed []bookmark `json:"removed,omitempty"`
}

type bookmark struct {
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
	for _, mark := range r.Removed {
		if mark.Fingerprint == d.fingerprint() && mark.Period == d.Period {
			d.Next = max(d.Next, mark.Next)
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
		r.Removed = append(slices.Clone(kept), bookmark{Fingerprint: d.fingerprint(), Period: d.Period, Next: d.Next})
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
