package field_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/field"
)

type request struct {
	Subject  string   `json:"subject" form:"id"`
	Purpose  *string  `json:"purpose,omitzero" form:"id"`
	Password *string  `json:"password,omitzero" form:"password"`
	DeltaID  string   `json:"deltaId,omitzero" form:"deltaId"`
	Value    string   `json:"value" minLength:"1"`
	Context  *string  `json:"context,omitzero" maxLength:"4"`
	Kind     *string  `json:"kind,omitzero" enum:"a,b"`
	Digits   *int     `json:"digits,omitzero" minimum:"6" maximum:"8"`
	Version  *int64   `json:"version,omitzero" minimum:"0" maximum:"9" schemaOnly:"maximum"`
	Users    []string `json:"users,omitzero" minItems:"1" maxItems:"2" form:"id"`
	Scopes   []string `json:"scopes,omitzero" enum:"a,b"`
	Codes    []string `json:"codes,omitzero" minLength:"1"`
	Target   string   `query:"target" form:"name"`
}

func TestCheckAppliesEachTag(t *testing.T) {
	for _, test := range []struct {
		request
		want string
	}{
		{request{}, ""},
		{request{Purpose: new("")}, "purpose must not be empty; leave it out instead"},
		{request{Purpose: new("a\n")}, "purpose must not contain control characters"},
		{request{Password: new(strings.Repeat("e\u0301", 128))}, ""},
		{request{Password: new(strings.Repeat("x", 257))}, "password must be at most 256 bytes"},
		{request{DeltaID: strings.Repeat("x", 129)}, "deltaId must be at most 128 bytes"},
		{request{Context: new("")}, ""},
		{request{Context: new("éé")}, ""},
		{request{Context: new("ééx")}, "context must be at most 4 bytes"},
		{request{Kind: new("b")}, ""},
		{request{Kind: new("")}, "kind must be one of a, b"},
		{request{Digits: new(6)}, ""},
		{request{Digits: new(8)}, ""},
		{request{Digits: new(0)}, "digits must be from 6 to 8"},
		{request{Digits: new(9)}, "digits must be from 6 to 8"},
		{request{Version: new(int64(10))}, ""},
		{request{Version: new(int64(-1))}, "version must be at least 0"},
		{request{Users: []string{}}, "users must be a list whose length is from 1 to 2"},
		{request{Users: []string{"a", "b", "c"}}, "users must be a list whose length is from 1 to 2"},
		{request{Users: []string{"a", ""}}, "users[1] is required"},
		{request{Scopes: []string{"a", "c"}}, "scopes may list only a, b"},
		{request{Codes: []string{""}}, "codes must list strings whose length is at least 1"},
		{request{Target: "A"}, "target must be 1 to 63 of a-z, 0-9, _ and -, starting with a letter or digit"},
	} {
		test.Subject, test.Value = "ann", "1"
		if err := field.Check(&test.request); test.want == "" {
			require.NoError(t, err)
		} else {
			require.EqualError(t, err, "invalid_request: "+test.want)
		}
	}
	require.EqualError(t, field.Check(&request{}), "invalid_request: subject is required")
	require.EqualError(t, field.Check(&request{Subject: "ann"}), "invalid_request: value is required")
}

func TestCheckNormalisesOnlyIDsAndOnlyInItsOwnCopy(t *testing.T) {
	const typed, composed = "e\u0301", "\u00e9"
	given := request{Subject: typed, Purpose: new(typed), Users: []string{typed}, Password: new(typed), DeltaID: typed, Value: typed}
	checked := given
	require.NoError(t, field.Check(&checked))
	require.Equal(t, request{Subject: composed, Purpose: new(composed), Users: []string{composed}, Password: new(typed), DeltaID: typed, Value: typed}, checked)
	require.Equal(t, []string{typed, typed}, []string{*given.Purpose, given.Users[0]})
}
