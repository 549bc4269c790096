package main

import "github.com/lockstep/lockstep/shared/contract/route"

// A rule says what the OpenAPI document can't about a route's method.
type rule struct {
	// Omit leaves the route without a method.
	Omit bool
	// As is "resource.method", where the path would give a poor name. The client's own methods have no resource.
	As string
	// OnceWithout names a field. A call without it makes a secret that only its first answer shows, so it is not repeated.
	OnceWithout string
	// Dials forbids a retry after a 503, before which the node may have waited long for another.
	Dials bool
}

var rules = map[string]rule{
	route.JoinTerminal.Pattern:     {Omit: true}, // Only a terminal calls these two.
	route.PollTerminal.Pattern:     {Omit: true},
	route.PutSource.Pattern:        {OnceWithout: "secret"},
	route.PutTerminal.Pattern:      {OnceWithout: "rejoin"},
	route.PutUpstream.Pattern:      {As: "upstream.join", Dials: true},
	route.GetUpstream.Pattern:      {As: "upstream.get"},
	route.DeleteUpstream.Pattern:   {As: "upstream.leave"},
	route.NewRecoveryCodes.Pattern: {As: "authenticators.newRecoveryCodes"},
	route.EditUserTargets.Pattern:  {As: "passwords.editTargets"},
	route.ImportPasswords.Pattern:  {As: "passwords.importBatch"},
	route.SendDelta.Pattern:        {As: "deltas.send"},
	route.Unlock.Pattern:           {As: "accounts.unlock"},
	route.WhoAmI.Pattern:           {As: ".whoami"},
	route.Health.Pattern:           {As: ".health"},
}

// secretFields stay out of a repr in Python, in any type.
var secretFields = []string{
	"value", "secret", "key", "uri", "qrPng", "codes", "joinCode", "hash", "oldHash", "newHash", "verifiers", "title", "text", "html",
}

// received are the types that the clients read besides answers.
var received = []string{"Problem", "Delta", "OutgoingMessage"}
