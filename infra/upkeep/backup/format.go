package backup

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// A file is one line of text and then frames. A frame is a length, a CRC-32 and
// a sealed JSON document: first the Manifest, then chunks, of which the last says
// so. Each seal is bound to the backup's ID and to its place in the file, so no
// frame can be dropped, moved or borrowed. The CRC adds no security: it tells a
// damaged file from a wrong keyring.
const (
	signature = "lockstep backup "
	firstLine = signature + "1\n"

	chunkTarget = 256 << 10
	maxFrame    = 16 << 20
)

var (
	errNotBackup = errors.New("the file is not a Lockstep backup")
	errTruncated = errors.New("the backup is truncated")
	errDamaged   = errors.New("the backup is damaged or was altered")
	// ErrWrongKeyring means that an intact backup was made under another keyring.
	ErrWrongKeyring = errors.New("the keyring does not open this backup")
)

// Manifest describes a backup.
type Manifest struct {
	ID      string    `json:"id"`
	TakenAt time.Time `json:"takenAt"`
	// KeyID names the one key that opens the file.
	KeyID string `json:"keyId"`
	// Final means that the store was frozen first, so nothing happened in it afterwards.
	Final bool `json:"final"`
	// Records is known once the whole file has been written or read.
	Records int `json:"-"`
}

type chunk struct {
	Entries []entry `json:"entries"`
	Last    bool    `json:"last,omitzero"`
}

type entry struct {
	Partition string         `json:"partition"`
	Sort      string         `json:"sort"`
	PurgeAt   time.Time      `json:"purgeAt,omitzero"`
	DueAt     time.Time      `json:"dueAt,omitzero"`
	FailedAt  time.Time      `json:"failedAt,omitzero"`
	CreatedAt time.Time      `json:"createdAt,omitzero"`
	Value     jsontext.Value `json:"value"`
}

func entryOf(item kind.Item) entry {
	s := item.Schedule
	return entry{item.Key.Partition, item.Key.Sort, s.PurgeAt, s.DueAt, s.FailedAt, s.CreatedAt, item.Body}
}

func (e entry) item() kind.Item {
	return kind.Item{
		Key:      store.Key{Partition: e.Partition, Sort: e.Sort},
		Schedule: store.Schedule{PurgeAt: e.PurgeAt, DueAt: e.DueAt, FailedAt: e.FailedAt, CreatedAt: e.CreatedAt},
		Body:     e.Value,
	}
}

// binding has no ID for frame 0, which is where the ID comes from.
func binding(id string, frame int) []byte { return fmt.Appendf(nil, "%s%s %d", firstLine, id, frame) }

type writer struct {
	out      io.Writer
	ring     *keyring.Keyring
	manifest Manifest
	frames   int
	pending  []entry
	size     int
}

func newWriter(out io.Writer, ring *keyring.Keyring, manifest Manifest) (*writer, error) {
	manifest.ID = rand.Text()
	if _, err := io.WriteString(out, firstLine); err != nil {
		return nil, err
	}
	w := &writer{out: out, ring: ring, manifest: manifest}
	return w, w.frame("", manifest)
}

func (w *writer) add(item kind.Item) error {
	w.pending = append(w.pending, entryOf(item))
	w.manifest.Records++
	if w.size += len(item.Key.Partition) + len(item.Body); w.size < chunkTarget {
		return nil
	}
	return w.flush(false)
}

func (w *writer) flush(last bool) error {
	full := chunk{Entries: w.pending, Last: last}
	w.pending, w.size = nil, 0
	return w.frame(w.manifest.ID, full)
}

func (w *writer) frame(id string, document any) error {
	plain, err := json.Marshal(document)
	if err != nil {
		return err
	}
	sealed, err := w.ring.SealUnder(w.manifest.KeyID, plain, binding(id, w.frames))
	if err != nil {
		return err
	}
	w.frames++
	head := binary.BigEndian.AppendUint32(nil, uint32(len(sealed)))
	head = binary.BigEndian.AppendUint32(head, crc32.ChecksumIEEE(sealed))
	_, err = w.out.Write(append(head, sealed...))
	return err
}

// read calls visit with the records of each chunk. Only a nil error at the end
// shows that they were all of the backup's.
func read(file io.Reader, ring *keyring.Keyring, visit func(Manifest, []kind.Item) error) (Manifest, error) {
	in := bufio.NewReader(file)
	var manifest Manifest
	if err := readFirstLine(in); err != nil {
		return manifest, err
	}
	if err := readFrame(in, ring, "", 0, &manifest); err != nil {
		return manifest, err
	}
	for frame, last := 1, false; !last; frame++ {
		var c chunk
		if err := readFrame(in, ring, manifest.ID, frame, &c); err != nil {
			return manifest, err
		}
		items := make([]kind.Item, len(c.Entries))
		for i, e := range c.Entries {
			items[i] = e.item()
		}
		if err := visit(manifest, items); err != nil {
			return manifest, err
		}
		manifest.Records += len(items)
		last = c.Last
	}
	if _, err := in.ReadByte(); !errors.Is(err, io.EOF) {
		return manifest, errors.Join(fmt.Errorf("%w: something follows its end", errDamaged), err)
	}
	return manifest, nil
}

func readFirstLine(in *bufio.Reader) error {
	raw, err := in.ReadSlice('\n')
	switch line := string(raw); {
	case line == firstLine:
		return nil
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return err
	case strings.HasPrefix(firstLine, line):
		return errTruncated
	case !strings.HasPrefix(line, signature):
		return errNotBackup
	case strings.HasSuffix(line, "\r\n"):
		return fmt.Errorf("%w: it was copied as text, which changed its line endings", errDamaged)
	}
	return errors.New("the backup is in a format that this version of Lockstep does not know")
}

func readFrame(in io.Reader, ring *keyring.Keyring, id string, frame int, document any) error {
	var head [8]byte
	if err := fill(in, head[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size == 0 || size > maxFrame {
		return errDamaged
	}
	sealed := make([]byte, size)
	if err := fill(in, sealed); err != nil {
		return err
	}
	if crc32.ChecksumIEEE(sealed) != binary.BigEndian.Uint32(head[4:]) {
		return errDamaged
	}
	plain, err := ring.Open(sealed, binding(id, frame))
	if err != nil && frame == 0 {
		keyID, _ := keyring.KeyID(sealed)
		return fmt.Errorf("%w, which needs the key %q of the deployment that made it", ErrWrongKeyring, keyID)
	}
	if err != nil || json.Unmarshal(plain, document) != nil {
		return errDamaged
	}
	return nil
}

func fill(in io.Reader, into []byte) error {
	_, err := io.ReadFull(in, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	}
	return err
}
