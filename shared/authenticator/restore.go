package authenticator

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

// Restored takes a subject's record from a backup that may be out of date, and
// treats as spent every code that could have been spent since. For TOTP that
// rests on the drift in the backup: it misses a clock that has since run ahead.
func Restored(body []byte, now time.Time) ([]byte, error) {
	var r record
	if err := json.Unmarshal(body, &r); err != nil {
		return nil, err
	}
	r.Pending, r.Recovery = nil, recoverySet{}
	for i := range r.Active {
		if d := &r.Active[i]; d.Type == wire.TypeHOTP {
			d.NeedsResync = true // No clock tells how far its counter has come.
		} else {
			d.Next = max(d.Next, d.step(now)+max(d.Drift, 0)+2) // Past the whole window.
		}
	}
	return json.Marshal(r)
}
