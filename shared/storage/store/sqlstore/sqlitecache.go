package sqlstore

import (
	"encoding/binary"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/fastcache"

	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	// cacheBytes is the least that fastcache takes. It is off the heap, and resident only as it fills.
	cacheBytes = 32 << 20
	// noVersion is no data version of any database.
	noVersion = math.MinInt64
)

// sqliteCache holds the records that were last read or written, still sealed, and
// knows which are absent. The writer keeps it up to date with this process's commits. Before each
// answer it asks SQLite whether there has been any other commit, so it is never stale.
type sqliteCache struct {
	probe versionProbe
	// behind asks the writer to call catchUp.
	behind chan struct{}
	// others is the writer's data version at the last catchUp. Only other processes change it.
	others int64

	mu sync.RWMutex
	// records has an empty entry for a record that is absent.
	records *fastcache.Cache
	state   cacheState
}

type cacheState struct {
	// version is the probe's data version at which the records are those of the database.
	version int64
	// catchUps tells a read that the records have changed since it began.
	catchUps uint64
}

func newSQLiteCache(probe *sqliteConn) *sqliteCache {
	return &sqliteCache{
		probe: versionProbe{conn: probe}, behind: make(chan struct{}, 1), others: noVersion,
		records: fastcache.New(cacheBytes), state: cacheState{version: noVersion},
	}
}

// get returns the records that exist. It calls read unless it has them all.
func (c *sqliteCache) get(keys []store.Key, read func() ([]store.Record, error)) ([]store.Record, error) {
	records, state, complete := c.lookUp(keys)
	if complete {
		if now := c.probe.askWithOthers(); now == state.version && now != noVersion {
			return records, nil
		}
		select {
		case c.behind <- struct{}{}:
		default:
		}
	}
	records, err := read()
	if err == nil {
		c.fill(state, keys, records)
	}
	return records, err
}

func (c *sqliteCache) lookUp(keys []store.Key) (records []store.Record, state cacheState, complete bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, key := range keys {
		entry, cached := c.records.HasGet(nil, entryName(key))
		if !cached {
			return nil, c.state, false
		}
		if len(entry) > 0 {
			records = append(records, decodeEntry(key, entry))
		}
	}
	return records, c.state, true
}

// fill keeps what was read, unless the cache has moved on since the read began. The records may
// be ahead of its version, but then nothing is answered from them until the next catchUp.
func (c *sqliteCache) fill(began cacheState, keys []store.Key, found []store.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state != began {
		return
	}
	for _, key := range keys {
		c.records.Set(entryName(key), nil)
	}
	for _, record := range found {
		c.put(record)
	}
}

// catchUp takes in the writes that the writer has committed since its last call, and starts
// afresh if another process has committed too. Only the writer calls it.
func (c *sqliteCache) catchUp(writer *sqliteConn, made []store.Write) {
	// In this order, the writer has seen every commit that the probe has.
	version := c.probe.ask()
	others, err := writer.dataVersion()
	if err != nil || version == noVersion {
		c.forget()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = cacheState{version: version, catchUps: c.state.catchUps + 1}
	if others != c.others {
		c.others = others
		c.records.Reset()
		return
	}
	for _, write := range made {
		switch {
		case write.Delete:
			c.records.Del(entryName(write.Key))
		case !write.CheckOnly:
			c.put(write.Record)
		}
	}
}

// forget makes the next catchUp start afresh. Only the writer calls it.
func (c *sqliteCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.version, c.others = noVersion, noVersion
}

func (c *sqliteCache) put(record store.Record) {
	name := entryName(record.Key)
	c.records.Del(name) // Set ignores an entry of 64 KiB, and would leave the one before.
	c.records.Set(name, encodeEntry(record))
}

func entryName(key store.Key) []byte {
	return append(append(append(make([]byte, 0, 160), key.Partition...), ' '), key.Sort...)
}

const entryHeader = 5 * 8

// encodeEntry writes the revision, the times to the millisecond as the table has them, and the data.
func encodeEntry(record store.Record) []byte {
	entry := binary.BigEndian.AppendUint64(make([]byte, 0, entryHeader+len(record.Data)), uint64(record.Revision))
	for _, at := range timesOf(&record.Schedule) {
		entry = binary.BigEndian.AppendUint64(entry, uint64(at.UnixMilli()))
	}
	return append(entry, record.Data...)
}

func decodeEntry(key store.Key, entry []byte) store.Record {
	number := func(i int) int64 { return int64(binary.BigEndian.Uint64(entry[8*i:])) }
	record := store.Record{Key: key, Revision: store.Revision(number(0)), Data: entry[entryHeader:]}
	for i, at := range timesOf(&record.Schedule) {
		*at = time.UnixMilli(number(1 + i)).UTC()
	}
	return record
}

func timesOf(s *store.Schedule) [4]*time.Time {
	return [...]*time.Time{&s.PurgeAt, &s.DueAt, &s.FailedAt, &s.CreatedAt}
}

// versionProbe is a connection that does nothing but notice commits.
type versionProbe struct {
	asked atomic.Uint64

	mu   sync.Mutex
	conn *sqliteConn // Nil once it is closed.
	last int64
}

// ask returns the data version at some moment of the call, or noVersion if that is unknown.
func (p *versionProbe) ask() int64 { return p.askSince(p.asked.Load()) }

// askWithOthers first yields to runnable goroutines, so that those which ask too share one query.
func (p *versionProbe) askWithOthers() int64 {
	before := p.asked.Load()
	runtime.Gosched()
	return p.askSince(before)
}

// askSince takes the answer of a query that began after the count was before, if there is one.
func (p *versionProbe) askSince(before uint64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn == nil {
		return noVersion
	}
	if p.asked.CompareAndSwap(before, before+1) {
		var err error
		if p.last, err = p.conn.dataVersion(); err != nil {
			p.last = noVersion
		}
	}
	return p.last
}

func (p *versionProbe) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn := p.conn
	p.conn = nil
	return conn.close()
}
