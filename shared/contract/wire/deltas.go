package wire

// Delta is one password change on its way between systems: what a webhook
// target sends, and what POST /v1/deltas/{source} takes. Without Ancestors it
// is a plain delta, from a sender that keeps no history.
type Delta struct {
	UserID    string   `json:"userId" form:"id"`
	OldHash   *string  `json:"oldHash" form:"hashOrEmpty" doc:"The last hash that the receiver is known to have held; empty if none."`
	NewHash   string   `json:"newHash" form:"hash"`
	Timestamp int64    `json:"timestamp" minimum:"1" doc:"When the change was made, in Unix seconds."`
	Operator  string   `json:"operator" form:"id"`
	DeltaID   string   `json:"deltaId,omitzero" form:"deltaId" doc:"Names the change, and is kept when it is relayed."`
	Ancestors []string `json:"ancestors,omitzero" maxItems:"64" form:"deltaId" doc:"The changes before it, newest first."`
	Version   int64    `json:"version,omitzero" minimum:"0" doc:"Higher than that of every change before it in the chain. A receiver keeps the highest."`
}

// DeltaApplied is the answer for a delta that the receiver holds.
type DeltaApplied struct {
	Status     Status `json:"status"`
	Version    int64  `json:"version"`
	Superseded bool   `json:"superseded,omitzero" doc:"The receiver holds a later change, and version is that one's."`
}
