// Package wire holds the requests and answers of the HTTP API, version 1.
//
// An optional field is a pointer or a slice, so that "left out" differs from zero.
//
// The tags declare a request's bounds, for both field.Check and the OpenAPI document:
//
//   - enum, minimum, maximum, minItems, maxItems, minLength and maxLength are as in
//     JSON Schema, except that field.Check counts a length in bytes.
//   - form names a kind of string in package field.
//   - schemaOnly lists the tags that field.Check skips, because another rule refuses
//     such a value: an ifVersion that is too high is a version_conflict.
//   - query names a query parameter, in the request of a GET.
//
// Defaults go in doc. A default tag would make generated clients send the option,
// or require it.
package wire

// Empty is the answer {}, and the request of a route without a body.
type Empty struct{}

// Health is the answer of a node that serves.
type Health struct {
	Status string `json:"status"`
}
