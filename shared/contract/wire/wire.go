// Package wire holds the requests and answers of the HTTP API, version 1.
//
// An optional field is a pointer or a slice, so that "left out" differs from
// zero. Tags other than json feed the OpenAPI document; the rules do the checking.
// A form tag names a kind of string in shared/api/openapi. Defaults go in doc, not
// in a default tag, which makes generated clients send the option or require it.
package wire

// Empty is the answer {}, and the request of a route without a body.
type Empty struct{}

// UnlockRequest lifts a lock and clears its count of wrong guesses.
type UnlockRequest struct {
	Kind    string  `json:"kind" enum:"token,authenticator,password"`
	Subject string  `json:"subject" form:"id" doc:"The subject, or the user ID for a password."`
	Purpose *string `json:"purpose,omitzero" form:"id" doc:"For a token only."`
}

// Health is the answer of a node that serves.
type Health struct {
	Status string `json:"status"`
}
