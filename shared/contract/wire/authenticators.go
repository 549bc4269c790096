package wire

import "time"

// AuthenticatorType tells how a code was made.
type AuthenticatorType string

// The types of authenticator. TypeRecovery appears only in a verify's answer.
const (
	TypeTOTP     AuthenticatorType = "totp"
	TypeHOTP     AuthenticatorType = "hotp"
	TypeRecovery AuthenticatorType = "recovery"
)

// EnrollRequest makes a new authenticator, which a confirm then activates.
type EnrollRequest struct {
	Subject   string             `json:"subject" form:"id"`
	Type      *AuthenticatorType `json:"type,omitzero" enum:"totp,hotp" doc:"totp by default."`
	Issuer    *string            `json:"issuer,omitzero" form:"id" doc:"The service's name, as the app shows it; Lockstep by default."`
	Account   *string            `json:"account,omitzero" form:"id" doc:"The person's name, as the app shows it; the subject by default."`
	Label     *string            `json:"label,omitzero" form:"id" doc:"Tells this authenticator from the subject's others in a list."`
	Algorithm *string            `json:"algorithm,omitzero" enum:"SHA1,SHA256,SHA512" doc:"SHA1 by default."`
	Digits    *int               `json:"digits,omitzero" minimum:"6" maximum:"8" doc:"6 by default."`
	Period    *int               `json:"period,omitzero" minimum:"15" maximum:"120" doc:"TOTP only: the seconds that a code lasts; 30 by default."`
}

// Enrollment is what a user needs to set up an app. No route shows it again.
type Enrollment struct {
	ID        string    `json:"id"`
	Secret    string    `json:"secret" doc:"Base32, for typing in."`
	URI       string    `json:"uri" doc:"The otpauth:// URI."`
	QRPNG     string    `json:"qrPng" doc:"The URI as a QR code: a PNG in base64."`
	ExpiresAt time.Time `json:"expiresAt" doc:"When the enrolment lapses unless it is confirmed."`
}

// ConfirmRequest activates an enrolment with its first code.
type ConfirmRequest struct {
	Subject string `json:"subject" form:"id"`
	ID      string `json:"id" form:"id"`
	Value   string `json:"value" minLength:"1"`
}

// ImportAuthenticatorRequest adds an authenticator that already exists elsewhere.
type ImportAuthenticatorRequest struct {
	Subject   string             `json:"subject" form:"id"`
	URI       *string            `json:"uri,omitzero" form:"otpauth" doc:"An otpauth:// URI. Give either this or secret."`
	Secret    *string            `json:"secret,omitzero" form:"base32" doc:"Base32 of at least 80 bits, in any case, grouping or padding."`
	Type      *AuthenticatorType `json:"type,omitzero" enum:"totp,hotp" doc:"totp, unless the URI says otherwise."`
	Issuer    *string            `json:"issuer,omitzero" form:"id"`
	Account   *string            `json:"account,omitzero" form:"id"`
	Label     *string            `json:"label,omitzero" form:"id"`
	Algorithm *string            `json:"algorithm,omitzero" enum:"SHA1,SHA256,SHA512" doc:"SHA1, unless the URI says otherwise."`
	Digits    *int               `json:"digits,omitzero" minimum:"6" maximum:"8" doc:"6, unless the URI says otherwise."`
	Period    *int               `json:"period,omitzero" minimum:"15" maximum:"120" doc:"TOTP only: 30, unless the URI says otherwise."`
	Counter   *int64             `json:"counter,omitzero" minimum:"0" maximum:"9007199254740991" doc:"HOTP only: the next counter to use; 0, unless the URI says otherwise."`
}

// AuthenticatorImported is the answer to an import.
type AuthenticatorImported struct {
	ID string `json:"id"`
}

// VerifyAuthenticatorRequest checks and spends an authenticator's code or a recovery code.
type VerifyAuthenticatorRequest struct {
	Subject string `json:"subject" form:"id"`
	Value   string `json:"value" minLength:"1"`
}

// AuthenticatorVerified is the answer for an accepted code.
type AuthenticatorVerified struct {
	Valid bool              `json:"valid"`
	Type  AuthenticatorType `json:"type" enum:"totp,hotp,recovery"`
	ID    string            `json:"id,omitzero" doc:"The authenticator that made the code; absent for a recovery code."`
}

// ResyncRequest finds an authenticator whose clock or counter has drifted.
type ResyncRequest struct {
	Subject string   `json:"subject" form:"id"`
	ID      string   `json:"id" form:"id"`
	Values  []string `json:"values" minItems:"2" maxItems:"2" minLength:"1" doc:"Two codes in a row."`
}

// SubjectRequest names a subject, to list its authenticators or make recovery codes.
type SubjectRequest struct {
	Subject string `json:"subject" form:"id"`
}

// RecoveryCodes is a new set of single-use codes. No route shows it again.
type RecoveryCodes struct {
	Codes []string `json:"codes"`
}

// Authenticator describes an authenticator, without its secret.
type Authenticator struct {
	ID         string            `json:"id"`
	Type       AuthenticatorType `json:"type" enum:"totp,hotp"`
	Active     bool              `json:"active" doc:"False until an enrolment is confirmed."`
	Issuer     string            `json:"issuer,omitzero"`
	Account    string            `json:"account,omitzero"`
	Label      string            `json:"label,omitzero"`
	Algorithm  string            `json:"algorithm"`
	Digits     int               `json:"digits"`
	Period     int               `json:"period,omitzero"`
	CreatedAt  time.Time         `json:"createdAt"`
	LastUsedAt time.Time         `json:"lastUsedAt,omitzero"`
}

// AuthenticatorList is a subject's active authenticators, then any pending one.
type AuthenticatorList struct {
	Authenticators    []Authenticator `json:"authenticators"`
	RecoveryCodesLeft int             `json:"recoveryCodesLeft"`
}

// RemoveAuthenticatorRequest removes one authenticator.
type RemoveAuthenticatorRequest struct {
	Subject string `json:"subject" form:"id"`
	ID      string `json:"id" form:"id"`
}
