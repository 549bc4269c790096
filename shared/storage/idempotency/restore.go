package idempotency

import "github.com/go-json-experiment/json"

// AcceptedCredential reports whether a stored answer is a verify's success,
// whose replay is as good as a login.
func AcceptedCredential(body []byte) bool {
	var r record
	var answer struct {
		Valid bool `json:"valid"`
	}
	return json.Unmarshal(body, &r) == nil && json.Unmarshal(r.Answer, &answer) == nil && answer.Valid
}
