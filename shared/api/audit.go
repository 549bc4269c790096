package api

import (
	"net"
	"net/http"
	"reflect"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

// audited is what an audit line takes from a request's body.
type audited struct {
	about, purpose, operator string
	force                    bool
}

// auditOf fills in the defaults, so that the log names the same purpose as the
// token, and the same operator as the user's history.
func auditOf(request any) audited {
	a := audited{about: subjectOf(request)}
	switch r := request.(type) {
	case wire.RefreshRequest:
		a.purpose = valueOr(r.Purpose, "default")
	case wire.VerifyTokenRequest:
		a.purpose = valueOr(r.Purpose, "default")
	case wire.RevokeRequest:
		a.purpose = valueOr(r.Purpose, "")
	case wire.UnlockRequest:
		if r.Kind == "token" {
			a.purpose = valueOr(r.Purpose, "default")
		}
	case wire.ResetRequest:
		a.operator = valueOr(r.Operator, "admin")
	case wire.DisableRequest:
		a.operator = valueOr(r.Operator, "admin")
	case wire.ImportPasswordRequest:
		a.operator = "admin"
	case wire.ChangeRequest:
		a.operator = "user"
	case wire.Delta:
		a.operator = r.Operator
	case wire.RetryRequest:
		a.force = r.Force
	}
	return a
}

// subjectOf reads the field that says whom a request concerns.
func subjectOf(request any) string {
	for _, name := range []string{"Subject", "UserID", "Name"} {
		if field := reflect.ValueOf(request).FieldByName(name); field.IsValid() {
			return field.String()
		}
	}
	return ""
}

func valueOr(value *string, fallback string) string {
	if value == nil {
		return fallback
	}
	return *value
}

// address is the IP address at the other end of the connection. Headers such as
// X-Forwarded-For are ignored, since any caller can write them.
func address(r *http.Request) string {
	if host, _, err := net.SplitHostPort(r.RemoteAddr); err == nil {
		return host
	}
	return r.RemoteAddr // API Gateway gives no port.
}
