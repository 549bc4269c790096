package password

import "time"

// unknownMark is no digest, so whatever a target holds differs from it.
const unknownMark = "unknown"

// Restored prepares a record from a backup, since when the user may have changed
// the password any number of times.
func (r *Record) Restored(takenAt, now time.Time) {
	r.MinNextVersion = VersionAfterRestore(max(r.Version, r.MinNextVersion), takenAt, now)

	// First contact overwrites whatever it finds. For a change that was on its
	// way, it may have happened since, and a newer change may have followed.
	for _, id := range r.Targets {
		if r.TaskID != "" && !r.Contacted(id) {
			r.editFence(id, func(f *Fence) { f.Held = unknownMark })
		}
	}
}
