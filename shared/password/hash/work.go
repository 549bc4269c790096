package hash

import "time"

// costlyWork is the most processor time that an ordinary hash takes.
const costlyWork = 300 * time.Millisecond

// What a unit of each scheme's work takes on a server's core, roughly. The figures
// are fixed so that a hash is judged alike on every machine.
const (
	bcryptRound   = 70 * time.Microsecond
	shaCryptRound = 600 * time.Nanosecond
	// A KiB of memory, in one of argon2's passes or one of scrypt's lanes.
	argon2KiB = 1100 * time.Nanosecond
	scryptKiB = 3000 * time.Nanosecond
)

// pbkdf2Round is for one block of the key, by the block's size.
var pbkdf2Round = map[int]time.Duration{20: 400 * time.Nanosecond, 32: 250 * time.Nanosecond, 64: 550 * time.Nanosecond}
