package client

import "github.com/lockstep/lockstep/shared/contract/wire"

// Tokens. Package wire describes the fields.
type (
	TokenKind          = wire.TokenKind
	RefreshRequest     = wire.RefreshRequest
	Token              = wire.Token
	VerifyTokenRequest = wire.VerifyTokenRequest
	TokenVerified      = wire.TokenVerified
	RevokeRequest      = wire.RevokeRequest
)

// The kinds of token.
const (
	KindCode     = wire.KindCode
	KindRotating = wire.KindRotating
)

// Authenticators. Package wire describes the fields.
type (
	AuthenticatorType          = wire.AuthenticatorType
	EnrollRequest              = wire.EnrollRequest
	Enrollment                 = wire.Enrollment
	ConfirmRequest             = wire.ConfirmRequest
	ImportAuthenticatorRequest = wire.ImportAuthenticatorRequest
	AuthenticatorImported      = wire.AuthenticatorImported
	VerifyAuthenticatorRequest = wire.VerifyAuthenticatorRequest
	AuthenticatorVerified      = wire.AuthenticatorVerified
	ResyncRequest              = wire.ResyncRequest
	SubjectRequest             = wire.SubjectRequest
	RecoveryCodes              = wire.RecoveryCodes
	Authenticator              = wire.Authenticator
	AuthenticatorList          = wire.AuthenticatorList
	RemoveAuthenticatorRequest = wire.RemoveAuthenticatorRequest
)

// The types of authenticator. TypeRecovery appears only in a verify's answer.
const (
	TypeTOTP     = wire.TypeTOTP
	TypeHOTP     = wire.TypeHOTP
	TypeRecovery = wire.TypeRecovery
)

// Passwords. Package wire describes the fields.
type (
	ResetRequest          = wire.ResetRequest
	ChangeRequest         = wire.ChangeRequest
	DisableRequest        = wire.DisableRequest
	Changed               = wire.Changed
	VerifyPasswordRequest = wire.VerifyPasswordRequest
	PasswordVerified      = wire.PasswordVerified
	UserRequest           = wire.UserRequest
	PasswordStatus        = wire.PasswordStatus
	HistoryEntry          = wire.HistoryEntry
	ImportPasswordRequest = wire.ImportPasswordRequest
	PasswordImported      = wire.PasswordImported
	AuditState            = wire.AuditState
	Audit                 = wire.Audit
	TargetAudit           = wire.TargetAudit
)

// The results of an audit.
const (
	InSync       = wire.InSync
	Behind       = wire.Behind
	Drifted      = wire.Drifted
	AuditUnknown = wire.AuditUnknown
)

// Deltas. Package wire describes the fields.
type (
	Delta        = wire.Delta
	DeltaApplied = wire.DeltaApplied
)

// Tasks. Package wire describes the fields.
type (
	Status       = wire.Status
	Reason       = wire.Reason
	Task         = wire.Task
	Delivery     = wire.Delivery
	TaskEvent    = wire.TaskEvent
	TaskFilter   = wire.TaskFilter
	TaskList     = wire.TaskList
	RetryRequest = wire.RetryRequest
)

// The states of a task.
const (
	Pending   = wire.Pending
	InFlight  = wire.InFlight
	Committed = wire.Committed
	Failed    = wire.Failed
)

// The reasons for a failure.
const (
	ReasonRetriesExhausted = wire.ReasonRetriesExhausted
	ReasonConflict         = wire.ReasonConflict
	ReasonRejected         = wire.ReasonRejected
	ReasonNeedsPlaintext   = wire.ReasonNeedsPlaintext
	ReasonTimeout          = wire.ReasonTimeout
	ReasonUndelivered      = wire.ReasonUndelivered
	ReasonSuperseded       = wire.ReasonSuperseded
	ReasonCancelled        = wire.ReasonCancelled
)

// Targets. Package wire describes the fields.
type (
	TargetType     = wire.TargetType
	TargetSettings = wire.TargetSettings
	TargetRequest  = wire.TargetRequest
	Target         = wire.Target
	TargetList     = wire.TargetList
	TargetCheck    = wire.TargetCheck
	Finding        = wire.Finding
)

// The types of target.
const (
	TargetWebhook  = wire.TargetWebhook
	TargetLDAP     = wire.TargetLDAP
	TargetPostgres = wire.TargetPostgres
	TargetMySQL    = wire.TargetMySQL
	TargetRedis    = wire.TargetRedis
)

// The ways in which a Redis target saves its users.
const (
	PersistACLFile = wire.PersistACLFile
	PersistConfig  = wire.PersistConfig
	PersistNone    = wire.PersistNone
)

// API keys and sources. Package wire describes the fields.
type (
	Scope            = wire.Scope
	CreateKeyRequest = wire.CreateKeyRequest
	APIKey           = wire.APIKey
	KeyList          = wire.KeyList
	SourceRequest    = wire.SourceRequest
	Source           = wire.Source
	SourceList       = wire.SourceList
)

// The scopes. ScopeAdmin includes the others.
const (
	ScopeTokens         = wire.ScopeTokens
	ScopeAuthenticators = wire.ScopeAuthenticators
	ScopePasswords      = wire.ScopePasswords
	ScopeReset          = wire.ScopeReset
	ScopeAdmin          = wire.ScopeAdmin
)

// Locks. Package wire describes the fields.
type (
	UnlockRequest = wire.UnlockRequest
)
