package record

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

const keptHistory = 20

// Entry is a change as the user's history shows it.
type Entry struct {
	Origin
	Version int64     `json:"version"`
	DeltaID string    `json:"deltaId"`
	At      time.Time `json:"at"`
	TaskID  string    `json:"taskId,omitzero"`
}

// actionCodes is part of the stored format, so add only at its end. An action's code is the digit of its place.
var actionCodes = []wire.Action{
	"", wire.ActionReset, wire.ActionChange, wire.ActionRecover, wire.ActionImport,
	wire.ActionDelta, wire.ActionForce, wire.ActionDisable, wire.ActionEnable,
}

// Entries returns the user's history, newest first.
func (r *Record) Entries() []Entry {
	entries := slices.Clone(r.History)
	for i := 1; i < len(entries) && i <= len(r.PastActions); i++ {
		if code := int(r.PastActions[i-1] - '0'); code > 0 && code < len(actionCodes) {
			entries[i].Action = actionCodes[code]
		}
	}
	return entries
}

// remember puts an entry at the head of the history.
func (r *Record) remember(newest Entry) {
	past := r.Entries()[:min(len(r.History), keptHistory-1)]
	codes := make([]byte, len(past))
	for i, e := range past {
		code := max(slices.Index(actionCodes, e.Action), 0)
		if codes[i] = '0' + byte(code); code > 0 {
			past[i].Action = ""
		}
	}
	r.History, r.PastActions = append([]Entry{newest}, past...), string(codes)
}
