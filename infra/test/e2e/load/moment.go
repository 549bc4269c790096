package load

import (
	"slices"
	"time"
)

// Moment is a point in a caller's work that a fault can be aimed at. Each lasts about
// a millisecond, so one at a random time would seldom meet it.
type Moment string

// The moments. A change shows when a reader first sees any part of it, or else with its answer.
const (
	RecoverShows    Moment = "a recover shows"
	RecoverAnswered Moment = "a recover is answered"
	DisableShows    Moment = "a disable shows"
	DisableAnswered Moment = "a disable is answered"
	EnableShows     Moment = "an enable shows"
	EnableAnswered  Moment = "an enable is answered"
	MessageArrives  Moment = "a message arrives"
	SendAnswered    Moment = "a send is answered"
)

// Moments returns them all.
func Moments() []Moment {
	return []Moment{RecoverShows, RecoverAnswered, DisableShows, DisableAnswered, EnableShows, EnableAnswered, MessageArrives, SendAnswered}
}

type ambush struct {
	moments []Moment
	fault   func()
	struck  chan Moment
}

// Strike causes a fault at the first of the moments to come, and returns that one.
// The caller who has reached it goes on only after the fault.
func (l *Load) Strike(moments []Moment, fault func()) Moment {
	l.t.Helper()
	a := &ambush{slices.Clone(moments), fault, make(chan Moment, 1)}
	l.ambush.Store(a)
	for giveUp := time.Now().Add(patience); !l.t.Failed(); {
		select {
		case moment := <-a.struck:
			return moment
		case now := <-time.After(repeatPause):
			if now.After(giveUp) {
				l.t.Errorf("none of these moments came: %q", moments)
			}
		}
	}
	if l.ambush.Swap(nil) == nil {
		<-a.struck // The fault must not overlap the test's cleanup.
	}
	l.t.FailNow()
	return ""
}

func (l *Load) reach(moments ...Moment) {
	a := l.ambush.Load()
	for _, moment := range moments {
		if a != nil && slices.Contains(a.moments, moment) && l.ambush.CompareAndSwap(a, nil) {
			a.fault()
			a.struck <- moment
		}
	}
}
