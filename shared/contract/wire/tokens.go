package wire

import "time"

// TokenKind tells one-time codes from rotating tokens.
type TokenKind string

// The kinds of token.
const (
	KindCode     TokenKind = "code"
	KindRotating TokenKind = "rotating"
)

// DefaultPurpose is the purpose of a request that names none.
const DefaultPurpose = "default"

// MaxCodeTTLSeconds bounds the ttlSeconds of a code. The field's tag bounds that of a rotating token.
const MaxCodeTTLSeconds = 86_400

// RefreshRequest issues a token's first value, or its next.
type RefreshRequest struct {
	Subject      string     `json:"subject" form:"id"`
	Purpose      *string    `json:"purpose,omitzero" form:"id" doc:"Left out, it is the word default."`
	Kind         *TokenKind `json:"kind,omitzero" enum:"code,rotating" doc:"code by default."`
	TTLSeconds   *int       `json:"ttlSeconds,omitzero" minimum:"1" maximum:"31536000" doc:"300 for a code (up to 86,400); 3,600 for a rotating token."`
	GraceSeconds *int       `json:"graceSeconds,omitzero" minimum:"0" maximum:"3600" doc:"How long replaced values stay good: 3,600 for a code, 30 for a rotating token."`
	IfVersion    *int64     `json:"ifVersion,omitzero" minimum:"0" maximum:"9007199254740991" schemaOnly:"maximum" doc:"Refresh only if this is the current version; 0 means none yet."`
	Digits       *int       `json:"digits,omitzero" minimum:"6" maximum:"10" doc:"Codes only: 6 by default."`
	Context      *string    `json:"context,omitzero" maxLength:"1024" doc:"Codes only: up to 1,024 bytes that the verify must repeat."`
	MaxAttempts  *int       `json:"maxAttempts,omitzero" minimum:"1" maximum:"10" doc:"Codes only: wrong guesses before a lock; 5 by default."`
	MaxRefreshes *int       `json:"maxRefreshes,omitzero" minimum:"1" maximum:"10" doc:"Codes only: refreshes in 10 minutes without a success; 5 by default."`
}

// Token is one issued value.
type Token struct {
	Value     string    `json:"value"`
	Version   int64     `json:"version"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// VerifyTokenRequest checks a value, and spends it if it is a code.
type VerifyTokenRequest struct {
	Subject string  `json:"subject" form:"id"`
	Purpose *string `json:"purpose,omitzero" form:"id" doc:"Left out, it is the word default."`
	Value   string  `json:"value" minLength:"1"`
	Context *string `json:"context,omitzero" maxLength:"1024" doc:"Up to 1,024 bytes, as given to the refresh."`
	Rotate  bool    `json:"rotate,omitzero" doc:"Rotating tokens only: also replace the value."`
}

// TokenVerified is the answer for an accepted value.
type TokenVerified struct {
	Valid   bool   `json:"valid"`
	Version int64  `json:"version" doc:"The version of the value shown."`
	Next    *Token `json:"next,omitzero" doc:"With rotate: the successor."`
}

// RevokeRequest ends the live values of one purpose, or of all.
type RevokeRequest struct {
	Subject string  `json:"subject" form:"id"`
	Purpose *string `json:"purpose,omitzero" form:"id" doc:"Give either this or all."`
	All     bool    `json:"all,omitzero"`
}
