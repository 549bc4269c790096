package passwordsync

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

var floorKey = store.Key{Partition: "pwd#restore", Sort: "floor"}

// versionFloor is the first version of a user who has no record. After a restore
// that may be someone whom the targets know, and the backup did not.
type versionFloor struct {
	Version int64 `json:"version"`
}

func (f versionFloor) restored(takenAt, now time.Time) (txn.Item, error) {
	body, err := json.Marshal(versionFloor{password.VersionAfterRestore(f.Version, takenAt, now)})
	return txn.Item{Key: floorKey, Body: body}, err
}

// VersionFloor returns the record that a restore must add if its backup has none.
func VersionFloor(takenAt, now time.Time) (txn.Item, error) {
	return versionFloor{}.restored(takenAt, now)
}

// Restored takes a user's or a task's record from a backup that may be out of
// date, and makes sure that it cannot set a target back.
func Restored(item txn.Item, takenAt, now time.Time) (_ txn.Item, err error) {
	switch {
	case strings.HasPrefix(item.Key.Partition, taskPrefix):
		var task synctask.Task
		if err := json.Unmarshal(item.Body, &task); err != nil {
			return item, err
		}
		task.Hold(now)
		item.Schedule = scheduleOf(&task)
		item.Body, err = json.Marshal(task)
	case item.Key == floorKey:
		var earlier versionFloor
		if err := json.Unmarshal(item.Body, &earlier); err != nil {
			return item, err
		}
		return earlier.restored(takenAt, now)
	case item.Key.Sort == recordKey("").Sort:
		var record password.Record
		if err := json.Unmarshal(item.Body, &record); err != nil {
			return item, err
		}
		record.Restored(takenAt, now)
		item.Body, err = json.Marshal(record)
	}
	return item, err
}
