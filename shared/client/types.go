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
	Revocation         = wire.Revocation
	ListTokensRequest  = wire.ListTokensRequest
	TokenList          = wire.TokenList
	LiveToken          = wire.LiveToken
)

// The kinds of token.
const (
	KindCode     = wire.KindCode
	KindLink     = wire.KindLink
	KindRotating = wire.KindRotating
)

// Sending. Package wire describes the fields.
type (
	SendRequest     = wire.SendRequest
	Sent            = wire.Sent
	Channel         = wire.Channel
	SenderType      = wire.SenderType
	SenderSettings  = wire.SenderSettings
	SendLimits      = wire.SendLimits
	MessageTemplate = wire.MessageTemplate
	SenderRequest   = wire.SenderRequest
	Sender          = wire.Sender
	SenderList      = wire.SenderList
	OutgoingMessage = wire.OutgoingMessage
)

// The channels, and the types of sender.
const (
	ChannelEmail = wire.ChannelEmail
	ChannelSMS   = wire.ChannelSMS

	SenderSMTP    = wire.SenderSMTP
	SenderSES     = wire.SenderSES
	SenderSNS     = wire.SenderSNS
	SenderTwilio  = wire.SenderTwilio
	SenderWebhook = wire.SenderWebhook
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
	ResetRequest           = wire.ResetRequest
	ChangeRequest          = wire.ChangeRequest
	RecoverRequest         = wire.RecoverRequest
	DisableRequest         = wire.DisableRequest
	Changed                = wire.Changed
	VerifyPasswordRequest  = wire.VerifyPasswordRequest
	PasswordVerified       = wire.PasswordVerified
	UserRequest            = wire.UserRequest
	PasswordStatus         = wire.PasswordStatus
	Action                 = wire.Action
	HistoryEntry           = wire.HistoryEntry
	ImportPasswordRequest  = wire.ImportPasswordRequest
	PasswordImported       = wire.PasswordImported
	ImportPasswordsRequest = wire.ImportPasswordsRequest
	PasswordsImported      = wire.PasswordsImported
	ImportResult           = wire.ImportResult
	EditTargetsRequest     = wire.EditTargetsRequest
	UserTargets            = wire.UserTargets
	SyncState              = wire.SyncState
	AuditState             = wire.SyncState
	Audit                  = wire.Audit
	TargetAudit            = wire.TargetAudit
)

// The actions in a user's history.
const (
	ActionReset   = wire.ActionReset
	ActionChange  = wire.ActionChange
	ActionRecover = wire.ActionRecover
	ActionImport  = wire.ActionImport
	ActionDelta   = wire.ActionDelta
	ActionForce   = wire.ActionForce
	ActionDisable = wire.ActionDisable
	ActionEnable  = wire.ActionEnable
)

// The states of a user's target. An audit gives InSync, Behind, Drifted or AuditUnknown.
const (
	InSync        = wire.InSync
	SyncPending   = wire.SyncPending
	SyncFailed    = wire.SyncFailed
	NeedsPassword = wire.NeedsPassword
	Behind        = wire.Behind
	Drifted       = wire.Drifted
	SyncUnknown   = wire.SyncUnknown
	AuditUnknown  = wire.SyncUnknown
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
	Census         = wire.Census
	Scan           = wire.Scan
)

// The types of target.
const (
	TargetWebhook  = wire.TargetWebhook
	TargetLDAP     = wire.TargetLDAP
	TargetPostgres = wire.TargetPostgres
	TargetMySQL    = wire.TargetMySQL
	TargetRedis    = wire.TargetRedis

	TargetActiveDirectory = wire.TargetActiveDirectory
)

// The ways in which a Redis target saves its users.
const (
	PersistACLFile = wire.PersistACLFile
	PersistConfig  = wire.PersistConfig
	PersistNone    = wire.PersistNone
)

// Terminals. Package wire describes the fields.
type (
	TerminalRequest = wire.TerminalRequest
	TerminalState   = wire.TerminalState
	Terminal        = wire.Terminal
	TerminalFilter  = wire.TerminalFilter
	TerminalList    = wire.TerminalList
	LossReason      = wire.LossReason
	Ahead           = wire.Ahead
	Lack            = wire.Lack
	LostChange      = wire.LostChange
	UpstreamRequest = wire.UpstreamRequest
	Upstream        = wire.Upstream
)

// The states of a terminal.
const (
	TerminalWaiting = wire.TerminalWaiting
	TerminalActive  = wire.TerminalActive
	TerminalSilent  = wire.TerminalSilent
	TerminalExpired = wire.TerminalExpired
)

// The reasons for a lost change.
const (
	LostToConflict = wire.LostToConflict
	LostToDisable  = wire.LostToDisable
	LostToRemoval  = wire.LostToRemoval
)

// Server stands for a terminal's server among a task's targets.
const Server = wire.Server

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
	ScopeSend           = wire.ScopeSend
	ScopeAuthenticators = wire.ScopeAuthenticators
	ScopePasswords      = wire.ScopePasswords
	ScopeReset          = wire.ScopeReset
	ScopeAdmin          = wire.ScopeAdmin
)

// Accounts. Package wire describes the fields.
type (
	AccountState   = wire.AccountState
	Account        = wire.Account
	AccountTarget  = wire.AccountTarget
	AccountStatus  = wire.AccountStatus
	AccountChanged = wire.AccountChanged
	AccountFilter  = wire.AccountFilter
	AccountList    = wire.AccountList
	Lock           = wire.Lock
	UnlockRequest  = wire.UnlockRequest
	Unlocked       = wire.Unlocked
)

// The states of an account. Only the answer to an erase shows AccountErased.
const (
	AccountActive   = wire.AccountActive
	AccountDisabled = wire.AccountDisabled
	AccountErasing  = wire.AccountErasing
	AccountErased   = wire.AccountErased
)

// The kinds of lock.
const (
	TokenLock         = wire.TokenLock
	AuthenticatorLock = wire.AuthenticatorLock
	PasswordLock      = wire.PasswordLock
)

// What a server can lack of what its terminal keeps.
const (
	LacksPassword   = wire.LacksPassword
	LacksDisable    = wire.LacksDisable
	LacksSettings   = wire.LacksSettings
	LacksPermission = wire.LacksPermission
)

// MaxImportBatch is the most users that [Client.ImportPasswords] takes.
const MaxImportBatch = wire.MaxImportBatch
