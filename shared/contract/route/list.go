package route

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

// The functions that serve routes, each with the package that binds its handlers.
const (
	TokenRefreshFunction  Function = "token-refresh" // shared/api/tokens
	TokenVerifyFunction   Function = "token-verify"  // shared/api/tokens
	TokenSendFunction     Function = "token-send"    // shared/api/sends
	AuthenticatorFunction Function = "authenticator" // shared/api/authenticators
	PasswordFunction      Function = "password"      // shared/api/passwords
	PasswordSyncFunction  Function = "password-sync" // shared/api/passwords
	AdminFunction         Function = "admin"         // shared/api/admin
)

var (
	tokens           = []wire.Scope{wire.ScopeTokens}
	authenticators   = []wire.Scope{wire.ScopeAuthenticators}
	passwords        = []wire.Scope{wire.ScopePasswords}
	reset            = []wire.Scope{wire.ScopeReset}
	passwordsOrReset = []wire.Scope{wire.ScopePasswords, wire.ScopeReset}
	anyScope         = []wire.Scope{wire.ScopeTokens, wire.ScopeSend, wire.ScopeAuthenticators, wire.ScopePasswords, wire.ScopeReset}
)

// Tokens.
var (
	RefreshToken = add[wire.RefreshRequest, wire.Token](Spec{
		Pattern: "POST /v1/tokens/refresh", Function: TokenRefreshFunction, Scopes: tokens,
		Summary: "Issue a token's first value, or its next",
	})
	RevokeToken = add[wire.RevokeRequest, wire.Revocation](Spec{
		Pattern: "POST /v1/tokens/revoke", Function: TokenRefreshFunction, Scopes: tokens,
		Summary: "End the values of one purpose, or of all",
	})
	ListTokens = add[wire.ListTokensRequest, wire.TokenList](Spec{
		Pattern: "POST /v1/tokens/list", Function: TokenRefreshFunction, Scopes: tokens,
		Summary: "List a subject's live tokens",
	})
	VerifyToken = add[wire.VerifyTokenRequest, wire.TokenVerified](Spec{
		Pattern: "POST /v1/tokens/verify", Function: TokenVerifyFunction, Scopes: tokens, Verifies: true,
		Summary: "Check a value: spend a code or a link, or accept and optionally rotate a rotating token",
	})
)

// Sending.
var (
	SendToken = add[wire.SendRequest, wire.Sent](Spec{
		Pattern: "POST /v1/tokens/send", Function: TokenSendFunction, Scopes: []wire.Scope{wire.ScopeSend},
		Summary: "Issue a code or a link, and send it by e-mail or SMS",
	})
	ListSenders = add[wire.Empty, wire.SenderList](Spec{
		Pattern: "GET /v1/senders", Function: AdminFunction,
		Summary: "List the senders",
	})
	PutSender = addNamed[wire.SenderRequest, wire.Sender](Spec{
		Pattern: "PUT /v1/senders/{name}", Function: AdminFunction,
		Summary: "Create or replace a sender",
	})
	GetSender = addNamed[wire.Empty, wire.Sender](Spec{
		Pattern: "GET /v1/senders/{name}", Function: AdminFunction,
		Summary: "Show a sender",
	})
	DeleteSender = addNamed[wire.Empty, wire.Empty](Spec{
		Pattern: "DELETE /v1/senders/{name}", Function: AdminFunction,
		Summary: "Delete a sender",
	})
	// Only the function that sends has the network and the rights that a check must try.
	CheckSender = addNamed[wire.Empty, wire.TargetCheck](Spec{
		Pattern: "POST /v1/senders/{name}/check", Function: TokenSendFunction,
		Summary: "Test a sender's connection, TLS and rights, without sending a code",
	})
)

// Authenticators.
var (
	EnrollAuthenticator = add[wire.EnrollRequest, wire.Enrollment](Spec{
		Pattern: "POST /v1/authenticators/enroll", Function: AuthenticatorFunction, Scopes: authenticators, Status: http.StatusCreated,
		Summary: "Make an authenticator, inactive until it is confirmed",
	})
	ConfirmAuthenticator = add[wire.ConfirmRequest, wire.Empty](Spec{
		Pattern: "POST /v1/authenticators/confirm", Function: AuthenticatorFunction, Scopes: authenticators, Verifies: true,
		Summary: "Activate an enrolment with its first code",
	})
	ImportAuthenticator = add[wire.ImportAuthenticatorRequest, wire.AuthenticatorImported](Spec{
		Pattern: "POST /v1/authenticators/import", Function: AuthenticatorFunction, Scopes: authenticators, Status: http.StatusCreated,
		Summary: "Add an authenticator from another product",
	})
	VerifyAuthenticator = add[wire.VerifyAuthenticatorRequest, wire.AuthenticatorVerified](Spec{
		Pattern: "POST /v1/authenticators/verify", Function: AuthenticatorFunction, Scopes: authenticators, Verifies: true,
		Summary: "Check and spend an authenticator's code or a recovery code",
	})
	ResyncAuthenticator = add[wire.ResyncRequest, wire.Empty](Spec{
		Pattern: "POST /v1/authenticators/resync", Function: AuthenticatorFunction, Scopes: authenticators, Verifies: true,
		Summary: "Find an authenticator's clock or counter from two codes in a row",
	})
	NewRecoveryCodes = add[wire.SubjectRequest, wire.RecoveryCodes](Spec{
		Pattern: "POST /v1/authenticators/recovery-codes", Function: AuthenticatorFunction, Scopes: authenticators, Status: http.StatusCreated,
		Summary: "Replace a subject's recovery codes",
	})
	ListAuthenticators = add[wire.SubjectRequest, wire.AuthenticatorList](Spec{
		Pattern: "POST /v1/authenticators/list", Function: AuthenticatorFunction, Scopes: authenticators,
		Summary: "List a subject's authenticators",
	})
	RemoveAuthenticator = add[wire.RemoveAuthenticatorRequest, wire.Empty](Spec{
		Pattern: "POST /v1/authenticators/remove", Function: AuthenticatorFunction, Scopes: authenticators,
		Summary: "Remove an authenticator, and with the last one the recovery codes",
	})
)

// Passwords.
var (
	ResetPassword = add[wire.ResetRequest, wire.Changed](Spec{
		Pattern: "POST /v1/passwords/reset", Function: PasswordFunction, Scopes: reset, Status: http.StatusAccepted,
		Summary: "Set a password without the old one",
	})
	ChangePassword = add[wire.ChangeRequest, wire.Changed](Spec{
		Pattern: "POST /v1/passwords/change", Function: PasswordFunction, Scopes: passwords, Status: http.StatusAccepted, Verifies: true,
		Summary: "Change a password, given the old one",
	})
	RecoverPassword = add[wire.RecoverRequest, wire.Changed](Spec{
		Pattern: "POST /v1/passwords/recover", Function: PasswordFunction, Scopes: reset, Status: http.StatusAccepted, Verifies: true,
		Summary: "Spend a code or a link, set the password and end the account's tokens",
	})
	DisablePassword = add[wire.DisableRequest, wire.Changed](Spec{
		Pattern: "POST /v1/passwords/disable", Function: PasswordFunction, Scopes: reset, Status: http.StatusAccepted,
		Summary: "Set a password that nobody knows, and end the account's tokens",
	})
	VerifyPassword = add[wire.VerifyPasswordRequest, wire.PasswordVerified](Spec{
		Pattern: "POST /v1/passwords/verify", Function: PasswordFunction, Scopes: passwords, Verifies: true,
		Summary: "Check a password",
	})
	PasswordStatus = add[wire.UserRequest, wire.PasswordStatus](Spec{
		Pattern: "POST /v1/passwords/status", Function: PasswordFunction, Scopes: passwordsOrReset,
		Summary: "Show a user's version, targets, task and history",
	})
	EditUserTargets = add[wire.EditTargetsRequest, wire.UserTargets](Spec{
		Pattern: "POST /v1/passwords/targets", Function: PasswordFunction,
		Summary: "Add targets to a user's list, or remove some",
	})
	ImportPassword = add[wire.ImportPasswordRequest, wire.PasswordImported](Spec{
		Pattern: "POST /v1/passwords/import", Function: PasswordFunction, Status: http.StatusCreated,
		Summary: "Create a user from a hash made elsewhere",
	})
	ImportPasswords = add[wire.ImportPasswordsRequest, wire.PasswordsImported](Spec{
		Pattern: "POST /v1/passwords/import-batch", Function: PasswordFunction,
		Summary: "Import several users in one commit, each with a result of its own",
	})
	DeletePassword = add[wire.UserRequest, wire.Empty](Spec{
		Pattern: "POST /v1/passwords/delete", Function: PasswordFunction,
		Summary: "Erase a user's hashes on this node",
	})
	// The admin function serves it, so that the one which sees plaintext links no target driver.
	AuditPassword = add[wire.UserRequest, wire.Audit](Spec{
		Pattern: "POST /v1/passwords/audit", Function: AdminFunction,
		Summary: "Compare a user's targets with the current password",
	})
	SendDelta = addNamed[wire.Delta, wire.DeltaApplied](Spec{
		Pattern: "POST /v1/deltas/{source}", Function: PasswordSyncFunction, Auth: Signature,
		Summary: "Take a password change from a source",
	})
)

// Accounts.
var (
	AccountStatus = add[wire.UserRequest, wire.AccountStatus](Spec{
		Pattern: "POST /v1/accounts/status", Function: AdminFunction, Scopes: passwordsOrReset,
		Summary: "Show an account's state, locks and targets",
	})
	DisableAccount = add[wire.DisableRequest, wire.AccountChanged](Spec{
		Pattern: "POST /v1/accounts/disable", Function: AdminFunction, Scopes: reset, Status: http.StatusAccepted,
		Summary: "Stop all of an account's credentials, here and on its targets",
	})
	EnableAccount = add[wire.DisableRequest, wire.AccountChanged](Spec{
		Pattern: "POST /v1/accounts/enable", Function: AdminFunction, Scopes: reset, Status: http.StatusAccepted,
		Summary: "Let a disabled account be used again",
	})
	EraseAccount = add[wire.DisableRequest, wire.AccountChanged](Spec{
		Pattern: "POST /v1/accounts/erase", Function: AdminFunction, Scopes: reset, Status: http.StatusAccepted,
		Summary: "Disable an account, and then remove all that it holds",
	})
	ListAccounts = add[wire.AccountFilter, wire.AccountList](Spec{
		Pattern: "GET /v1/accounts", Function: AdminFunction,
		Summary: "List the accounts that have a password",
	})
	Unlock = add[wire.UnlockRequest, wire.Unlocked](Spec{
		Pattern: "POST /v1/unlock", Function: AdminFunction, Scopes: reset,
		Summary: "Lift a lock and clear its count",
	})
)

// Tasks.
var (
	ListTasks = add[wire.TaskFilter, wire.TaskList](Spec{
		Pattern: "GET /v1/tasks", Function: AdminFunction,
		Summary: "List tasks, newest first",
	})
	GetTask = addNamed[wire.TaskQuery, wire.Task](Spec{
		Pattern: "GET /v1/tasks/{taskId}", Function: AdminFunction, Scopes: passwordsOrReset,
		Summary: "Show a task",
	})
	RetryTask = addNamed[wire.RetryRequest, wire.Task](Spec{
		Pattern: "POST /v1/tasks/{taskId}/retry", Function: AdminFunction,
		Summary: "Reopen a failed task",
	})
	CancelTask = addNamed[wire.Empty, wire.Task](Spec{
		Pattern: "POST /v1/tasks/{taskId}/cancel", Function: AdminFunction,
		Summary: "Close an open task",
	})
)

// Targets.
var (
	ListTargets = add[wire.Empty, wire.TargetList](Spec{
		Pattern: "GET /v1/targets", Function: AdminFunction,
		Summary: "List the targets",
	})
	PutTarget = addNamed[wire.TargetRequest, wire.Target](Spec{
		Pattern: "PUT /v1/targets/{name}", Function: AdminFunction,
		Summary: "Create or replace a target",
	})
	GetTarget = addNamed[wire.Empty, wire.Target](Spec{
		Pattern: "GET /v1/targets/{name}", Function: AdminFunction,
		Summary: "Show a target",
	})
	DeleteTarget = addNamed[wire.Empty, wire.Empty](Spec{
		Pattern: "DELETE /v1/targets/{name}", Function: AdminFunction,
		Summary: "Delete a target",
	})
	CheckTarget = addNamed[wire.Empty, wire.TargetCheck](Spec{
		Pattern: "POST /v1/targets/{name}/check", Function: AdminFunction,
		Summary: "Test a target's connection, TLS, rights and format",
	})
	ScanTarget = addNamed[wire.Empty, wire.Target](Spec{
		Pattern: "POST /v1/targets/{name}/scan", Function: AdminFunction, Status: http.StatusAccepted,
		Summary: "Start to compare every user's account on a target",
	})
)

// Terminals, on their server.
var (
	ListTerminals = add[wire.TerminalFilter, wire.TerminalList](Spec{
		Pattern: "GET /v1/terminals", Function: AdminFunction,
		Summary: "List the terminals",
	})
	PutTerminal = addNamed[wire.TerminalRequest, wire.Terminal](Spec{
		Pattern: "PUT /v1/terminals/{name}", Function: AdminFunction,
		Summary: "Create a terminal, or replace its settings",
	})
	GetTerminal = addNamed[wire.Empty, wire.Terminal](Spec{
		Pattern: "GET /v1/terminals/{name}", Function: AdminFunction,
		Summary: "Show a terminal",
	})
	DeleteTerminal = addNamed[wire.Empty, wire.Empty](Spec{
		Pattern: "DELETE /v1/terminals/{name}", Function: AdminFunction,
		Summary: "Delete a terminal, which disables its users there at its next poll",
	})
	JoinTerminal = addNamed[wire.JoinRequest, wire.Empty](Spec{
		Pattern: "POST /v1/terminals/{name}/join", Function: PasswordSyncFunction, Auth: Signature,
		Summary: "Spend a join code; only a terminal calls this",
	})
	PollTerminal = addNamed[wire.Poll, wire.PollAnswer](Spec{
		Pattern: "POST /v1/terminals/{name}/poll", Function: PasswordSyncFunction, Auth: Signature, Routine: true,
		Summary: "Exchange what differs; only a terminal calls this",
	})
)

// A terminal's server, on the terminal.
var (
	PutUpstream = add[wire.UpstreamRequest, wire.Upstream](Spec{
		Pattern: "PUT /v1/upstream", Function: AdminFunction,
		Summary: "Join a server as one of its terminals",
	})
	GetUpstream = add[wire.Empty, wire.Upstream](Spec{
		Pattern: "GET /v1/upstream", Function: AdminFunction,
		Summary: "Show how this terminal stands with its server",
	})
	DeleteUpstream = add[wire.Empty, wire.Empty](Spec{
		Pattern: "DELETE /v1/upstream", Function: AdminFunction,
		Summary: "Leave the server, and disable its users here",
	})
)

// Sources and API keys.
var (
	ListSources = add[wire.Empty, wire.SourceList](Spec{
		Pattern: "GET /v1/sources", Function: AdminFunction,
		Summary: "List the sources of deltas",
	})
	PutSource = addNamed[wire.SourceRequest, wire.Source](Spec{
		Pattern: "PUT /v1/sources/{name}", Function: AdminFunction,
		Summary: "Create or replace a source of deltas",
	})
	DeleteSource = addNamed[wire.Empty, wire.Empty](Spec{
		Pattern: "DELETE /v1/sources/{name}", Function: AdminFunction,
		Summary: "Delete a source of deltas",
	})
	// Without it a key could learn its scopes only by being denied, and each denial is an audit line.
	WhoAmI = add[wire.Empty, wire.APIKey](Spec{
		Pattern: "GET /v1/whoami", Function: AdminFunction, Scopes: anyScope,
		Summary: "Describe the API key that is calling",
	})
	ListKeys = add[wire.Empty, wire.KeyList](Spec{
		Pattern: "GET /v1/keys", Function: AdminFunction,
		Summary: "List the API keys",
	})
	CreateKey = add[wire.CreateKeyRequest, wire.APIKey](Spec{
		Pattern: "POST /v1/keys", Function: AdminFunction, Status: http.StatusCreated,
		Summary: "Make an API key",
	})
	DeleteKey = addNamed[wire.Empty, wire.Empty](Spec{
		Pattern: "DELETE /v1/keys/{name}", Function: AdminFunction,
		Summary: "Delete an API key",
	})
)

// The deployment itself.
var (
	Health = add[wire.Empty, wire.Health](Spec{
		Pattern: "GET /healthz", Function: AdminFunction, Auth: Public,
		Summary: "Say that this node serves",
	})
	OpenAPI = add[wire.Empty, jsontext.Value](Spec{
		Pattern: "GET /openapi.json", Function: AdminFunction, Auth: Public,
		Summary: "Describe the API",
	})
)
