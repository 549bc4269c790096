package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// fixedRing is the same in every process, as the fuzzer's workers need.
func fixedRing(t testing.TB, letter string) *keyring.Keyring {
	ring, err := keyring.Parse(fmt.Appendf(nil, `{"current": "k1", "k1": %q}`, strings.Repeat(letter, 32)))
	if err != nil {
		t.Fatal(err)
	}
	return ring
}

func sampleItems(size int) (items []kind.Item) {
	at := time.Date(2026, 3, 1, 12, 0, 0, 5e6, time.UTC)
	for i, schedule := range []store.Schedule{{}, {PurgeAt: at}, {DueAt: at, CreatedAt: at}, {FailedAt: at}} {
		key := store.Key{Partition: fmt.Sprint("task#", i), Sort: "task"}
		items = append(items, kind.Item{Key: key, Schedule: schedule, Body: fmt.Appendf(nil, `"%s"`, strings.Repeat("é", size/2))})
	}
	return items
}

func fileOf(t testing.TB, items []kind.Item) []byte {
	var file bytes.Buffer
	w, err := newWriter(&file, fixedRing(t, "a"), Manifest{KeyID: "k1"})
	for _, item := range items {
		err = errors.Join(err, w.add(item))
	}
	if err := errors.Join(err, w.flush(true)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func itemsOf(file []byte, ring *keyring.Keyring) (all []kind.Item, err error) {
	_, err = read(bytes.NewReader(file), ring, func(_ Manifest, items []kind.Item) error {
		all = append(all, items...)
		return nil
	})
	return all, err
}

// framesOf returns the first line, and then each frame.
func framesOf(file []byte) (parts [][]byte) {
	for size := len(firstLine); ; size = 8 + int(binary.BigEndian.Uint32(file)) {
		if parts, file = append(parts, file[:size]), file[size:]; len(file) == 0 {
			return parts
		}
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	file, ring := fileOf(t, sampleItems(10)), fixedRing(t, "a")
	for at := range file {
		if _, err := itemsOf(file[:at], ring); !errors.Is(err, errTruncated) {
			t.Fatalf("cut at %d: got %v", at, err)
		}
		changed := slices.Clone(file)
		changed[at] ^= 1
		if _, err := itemsOf(changed, ring); err == nil || errors.Is(err, ErrWrongKeyring) {
			t.Fatalf("byte %d changed: got %v", at, err)
		}
	}
}

func TestFramesCannotBeRearranged(t *testing.T) {
	items, ring := sampleItems(chunkTarget/2), fixedRing(t, "a")
	file := fileOf(t, items)
	if got, err := itemsOf(file, ring); err != nil || !cmp.Equal(got, items) {
		t.Fatalf("the sound file gave %d records, %v", len(got), err)
	}
	f, other := framesOf(file), framesOf(fileOf(t, items))
	if len(f) != 5 {
		t.Fatalf("the file has %d parts; want a line, a manifest and three chunks", len(f))
	}
	for name, parts := range map[string][][]byte{
		"dropped":  {f[0], f[1], f[3], f[4]},
		"swapped":  {f[0], f[1], f[3], f[2], f[4]},
		"repeated": {f[0], f[1], f[2], f[2], f[3], f[4]},
		"borrowed": {f[0], f[1], other[2], f[3], f[4]},
		"appended": append(f, other...),
	} {
		if _, err := itemsOf(slices.Concat(parts...), ring); !errors.Is(err, errDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	file := fileOf(t, sampleItems(10))
	if _, err := itemsOf(file, fixedRing(t, "b")); !errors.Is(err, ErrWrongKeyring) || !strings.Contains(err.Error(), `"k1"`) {
		t.Errorf("another keyring: got %v", err)
	}
	for cause, text := range map[string][]byte{
		"copied as text":        bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")),
		"does not know":         bytes.Replace(file, []byte("backup 1"), []byte("backup 2"), 1),
		"not a Lockstep backup": bytes.Repeat([]byte("SQLite format 3\x00"), 1000),
	} {
		if _, err := itemsOf(text, fixedRing(t, "a")); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// Without the key, no change makes a file that opens to anything but what was written.
func FuzzRead(f *testing.F) {
	items, ring := sampleItems(10), fixedRing(f, "a")
	f.Add(fileOf(f, items))
	f.Add([]byte(firstLine + "\xff\xff\xff\xff\x00\x00\x00\x00"))
	f.Add([]byte(firstLine + "\x00\x00\x00\x01\xff\x00\x00\x00\xff")) // A sound frame around too little.
	f.Fuzz(func(t *testing.T, file []byte) {
		if got, err := itemsOf(file, ring); err == nil && !cmp.Equal(got, items) {
			t.Fatalf("a changed file opened to %v", got)
		}
	})
}
