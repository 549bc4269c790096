package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	oneDay = 24 * time.Hour
	// burstLength is about as long as a send takes, so that those of a burst race.
	burstLength = 60 * time.Millisecond
	// resetPurpose is that of the codes which go to several addresses for ann.
	resetPurpose = "reset"
)

// outbox is a server that sends codes, and all that its provider and callers have seen.
type outbox struct {
	*node
	timeout time.Duration
	// outage is the share of messages that the provider fails, at once or by a timeout, on top of the usual faults.
	outage float64

	// mu guards what follows.
	handovers []*handover
	settings  map[string][]*setting
	// disabledSince is zero unless ann's account has been disabled and no enable has begun.
	disabledSince time.Duration
}

// sendingStory is one whole run of sends, in waves that lie about as far apart as the limits' windows are long.
func sendingStory(w *world) {
	rng := w.rng("sending")
	o := &outbox{
		node: w.newNode("server", 3), settings: map[string][]*setting{},
		timeout: oneOf(rng, 2*time.Second, 10*time.Second), outage: oneOf(rng, 0, 0, 0.3, 0.8),
	}
	w.longestStall = oneOf(rng, 0, 0, burstLength)
	w.faultsOff.Store(true)
	o.reset("sign up", "A")
	for _, sender := range []string{"mail", "spare", "sms"} {
		o.configure(sender, randomLimits(rng))
	}
	w.faultsOff.Store(false)

	// The run begins at midnight, and its first wave at noon or close to the next one.
	start := oneOf(rng, oneDay/2, oneDay-5*time.Minute, oneDay-upTo(rng, 30*time.Second), oneDay-upTo(rng, 2*burstLength))
	favourite := oneOf(rng, o.floodAddress, o.floodFromVisitor, o.floodSender, o.floodKey, o.switchAddresses)
	var stranded []*order
	for i, waves := 0, 2+rng.IntN(2); i < waves; i++ {
		time.Sleep(start - o.now())
		o.purge()
		name := fmt.Sprint("wave", i)
		oneOf(rng, favourite, favourite, favourite, o.floodAddress, o.switchAddresses)(name)
		o.interfere(name)
		if i == waves-1 {
			stranded = o.strand()
		}
		if !w.drain() {
			return
		}
		start += oneOf(rng, 0, 0, 5*time.Minute, 10*time.Minute, time.Hour, oneDay) - time.Minute + upTo(rng, 90*time.Second)
	}
	w.faultsOff.Store(true)
	o.rescue(stranded)
	o.judgeLimits()
	o.startNextDay()
}

// randomLimits are low, so that a few sends reach them. A sender's day has 8 shards.
func randomLimits(rng *rand.Rand) limits {
	return limits{
		addressPer10Minutes: oneOf(rng, 2, 3, 5), addressPerDay: oneOf(rng, 4, 6, 20),
		clientPerHour: oneOf(rng, 2, 4, 10), daily: oneOf(rng, 3, 6, 10, 17, 1000),
	}
}

// flood places orders, most of them at about the same moment.
func (o *outbox) flood(name string, count int, place func(intent string, rng *rand.Rand) *order) {
	rng := o.rng("flood " + name)
	for i := range count {
		intent := fmt.Sprint(name, ".", i)
		o.after(upTo(rng, oneOf(rng, burstLength, burstLength, 30*time.Second)), func() {
			rng := o.rng(intent)
			r := place(intent, rng)
			r.keyless = chance(rng, 0.15)
			o.pursue(r)
		})
	}
}

// floodAddress sends to one address, under new purposes and subjects.
func (o *outbox) floodAddress(name string) {
	to := oneOf(o.rng(name), annsMailbox, annsMailbox, annsMailbox, annsPhone, unknownMailbox)
	o.flood(name, 6, func(intent string, rng *rand.Rand) *order {
		r := o.newOrder(intent, to)
		r.request.Subject = oneOf(rng, nil, new(ann), &intent)
		return r
	})
}

func (o *outbox) floodFromVisitor(name string) {
	o.flood(name, 5, func(intent string, rng *rand.Rand) *order {
		r := o.newOrder(intent, oneOf(rng, strangersMailbox(intent), strangersMailbox(intent), evesMailbox, annsPhone))
		r.request.ClientKey = new("visitor")
		return r
	})
}

// floodSender's orders share nothing but their sender's day. Often its limit has just been set to leave little of that.
func (o *outbox) floodSender(name string) {
	rng := o.rng("squeeze " + name)
	if chance(rng, 0.15) {
		o.raceForLastSend(name)
		return
	}
	if chance(rng, 0.6) {
		next := randomLimits(rng)
		next.daily = o.sentToday("mail") + 1 + rng.IntN(3)
		o.configure("mail", next)
	}
	o.flood(name, 7, func(intent string, _ *rand.Rand) *order { return o.newOrder(intent, strangersMailbox(intent)) })
}

// raceForLastSend lowers a limit after many sends. Only then is one shard over its share while others have room for two.
func (o *outbox) raceForLastSend(name string) {
	rng := o.rng("last send " + name)
	next := randomLimits(rng)
	burst := func(name string, count int, length time.Duration) {
		for i := range count {
			intent := fmt.Sprint(name, ".", i)
			r := o.newOrder(intent, strangersMailbox(intent))
			o.after(upTo(rng, length), func() { _ = o.request(r) })
		}
	}
	next.daily = 1000
	o.configure("mail", next)
	burst(name+"-early", 20, time.Second)
	o.drain()
	next.daily = o.sentToday("mail") + 1
	o.configure("mail", next)
	burst(name, 5, time.Millisecond)
}

// floodKey repeats one order for longer than its attempts take, whatever the answers.
func (o *outbox) floodKey(name string) {
	rng, r := o.rng("flood "+name), o.newOrder(name, strangersMailbox(name))
	for range 16 {
		o.after(upTo(rng, 4*o.timeout), func() { _ = o.request(r) })
	}
}

// switchAddresses has ann's code sent to her and to eve, and then tries the codes that have come.
func (o *outbox) switchAddresses(name string) {
	o.flood(name, 4, func(intent string, rng *rand.Rand) *order {
		r := o.newOrder(intent, oneOf(rng, annsMailbox, evesMailbox, annsPhone))
		r.request.Subject, r.request.Purpose = new(ann), new(resetPurpose)
		return r
	})
	rng := o.rng("codes " + name)
	for i := range 3 {
		intent := fmt.Sprint(name, " code ", i)
		o.after(upTo(rng, oneOf(rng, 10*burstLength, 40*time.Second)), func() {
			rng, inbox := o.rng(intent), o.inbox(ann, resetPurpose)
			if len(inbox) == 0 {
				return
			}
			if h := oneOf(rng, inbox[max(0, len(inbox)-3):]...); chance(rng, 0.4) {
				o.enter(intent, h)
			} else {
				o.recoverWith(intent, h, oneOf(rng, annsMailbox, annsMailbox, annsPhone, mailbox{}))
			}
		})
	}
}

// interfere changes a sender's limits, disables ann or crashes a process, during a wave.
func (o *outbox) interfere(name string) {
	rng := o.rng("interfere " + name)
	if chance(rng, 0.5) {
		sender, next := oneOf(rng, "mail", "mail", "sms"), randomLimits(rng)
		o.after(upTo(rng, oneOf(rng, burstLength, 10*time.Second)), func() { o.configure(sender, next) })
	}
	if chance(rng, 0.3) {
		length := upTo(rng, time.Minute)
		o.after(upTo(rng, 2*burstLength), func() { o.suspend(name, length) })
	}
	if chance(rng, 0.25) {
		o.after(upTo(rng, 2*burstLength), o.crash)
	}
}

// purge removes the records that are due, as early as a store may.
func (o *outbox) purge() {
	var due []store.Write
	err := o.db.Store.(store.Scanner).Scan(context.Background(), store.Key{}, func(r store.Record) error {
		if at := r.Schedule.PurgeAt; !at.IsZero() && at.Before(time.Now()) {
			due = append(due, store.Write{Record: store.Record{Key: r.Key}, Expect: r.Revision, Delete: true})
		}
		return nil
	})
	for _, write := range due {
		err = errors.Join(err, o.db.Store.Commit(context.Background(), write))
	}
	if err != nil {
		panic(err)
	}
}

// strand places orders that nothing else touches, and whose callers stop short of the last attempt.
func (o *outbox) strand() (orders []*order) {
	rng := o.rng("strand")
	for i := range 2 {
		intent := fmt.Sprint("stranded", i)
		r := o.newOrder(intent, strangersMailbox(intent))
		for range maxMessagesPerKey - 1 - i {
			o.after(upTo(rng, oneOf(rng, burstLength, 20*time.Second)), func() { _ = o.request(r) })
		}
		orders = append(orders, r)
	}
	return orders
}

// rescue repeats orders after the faults, as a client does. Each must get its code through.
func (o *outbox) rescue(orders []*order) {
	o.configure("mail", limits{addressPer10Minutes: 1000, addressPerDay: 1000, clientPerHour: 1000, daily: 1000})
	// An attempt whose node died is under way until its timeout and a second have passed, by that node's clock.
	deadline := o.now() + o.timeout + time.Second + o.maxSkew
	for _, r := range orders {
		before := len(o.inbox(r.subject(), r.intent))
		err := o.request(r)
		for problem.CodeOf(err) == problem.Unavailable && o.now() <= deadline {
			time.Sleep(deadline + time.Millisecond - o.now())
			err = o.request(r)
		}
		inbox := o.inbox(r.subject(), r.intent)
		o.expect(err == nil, boundedSends, "after the faults, a repeat of %s gets %v", r.intent, err)
		o.expect(len(inbox) > 0 && o.enter(r.intent+" code", inbox[0]), boundedSends, "after the faults, %s has no code that verifies", r.intent)
		if before == 0 {
			o.count("code got through after the faults")
		}
	}
}

// startNextDay checks that a sender sends again from the first moment of a day that no clock has reached.
func (o *outbox) startNextDay() {
	o.configure("mail", limits{addressPer10Minutes: 1, addressPerDay: 1, clientPerHour: 1, daily: 1})
	time.Sleep((o.now() + o.maxSkew).Truncate(oneDay) + oneDay - o.now())
	err := o.request(o.newOrder("next day", strangersMailbox("early")))
	o.expect(err == nil, boundedSends, "the first send after midnight gets %v", err)
}
