package record

import (
	"github.com/lockstep/lockstep/shared/storage/kind"
)

var (
	passwords = kind.Declare("pwd", restore, kind.ByAccountID)
	floorKey  = passwords.Key("restore", floorSort)
)

const floorSort = "floor"

func restore(item *kind.Item, gap kind.Gap) (keep bool, err error) {
	switch item.Key.Sort {
	case floorSort:
		return kind.Edit((*versionFloor).restore)(item, gap)
	case recordSort:
		return kind.Edit((*Record).restore)(item, gap)
	}
	return true, nil // A delta changes nothing until its task runs, and a restore holds every task.
}

// unknownFingerprint is not a digest, so whatever a target holds differs from it.
const unknownFingerprint = "unknown"

// restore allows for any number of password changes since the backup.
func (r *Record) restore(gap kind.Gap) {
	r.MinNextVersion = versionAfterRestore(max(r.Version, r.MinNextVersion), gap.BackupAt, gap.RestoreAt)

	// First contact overwrites whatever it finds. For a change that was being
	// delivered, it may have happened since, and a newer change may have followed.
	for _, id := range r.Targets {
		if r.TaskID != "" && !r.Contacted(id) {
			r.editState(id, func(f *TargetState) { f.Held = unknownFingerprint })
		}
	}
}

// versionFloor is the first version of a user who has no record. After a restore
// that may be someone whom the targets know, and the backup did not.
type versionFloor struct {
	Version int64 `json:"version"`
}

func (f *versionFloor) restore(gap kind.Gap) {
	f.Version = versionAfterRestore(f.Version, gap.BackupAt, gap.RestoreAt)
}

// VersionFloor returns the record that a restore must add if its backup has none.
func VersionFloor(gap kind.Gap) (kind.Item, error) {
	item := kind.Item{Key: floorKey, Body: []byte("{}")}
	_, err := restore(&item, gap)
	return item, err
}
