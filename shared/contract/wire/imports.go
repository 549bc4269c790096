package wire

import "github.com/lockstep/lockstep/shared/contract/problem"

// MaxImportBatch is the most users in an ImportPasswordsRequest. A commit takes 100
// records, of which a user needs up to five and an idempotency key one.
const MaxImportBatch = 16

// ImportPasswordsRequest imports several users.
type ImportPasswordsRequest struct {
	Users []ImportPasswordRequest `json:"users" minItems:"1" maxItems:"16" doc:"Each is judged as by /v1/passwords/import, in order. A value that is refused there fails only its user here."`
}

// PasswordsImported is the answer to an ImportPasswordsRequest, even if no user was imported.
type PasswordsImported struct {
	Results []ImportResult `json:"results" doc:"One for each user, in the request's order."`
}

// ImportResult has a version if its user was imported, and otherwise the refusal's code and detail.
type ImportResult struct {
	Version int64        `json:"version,omitzero" doc:"Only if the user was imported."`
	Code    problem.Code `json:"code,omitzero" doc:"Only if the user was refused."`
	Detail  string       `json:"detail,omitzero"`
}
