package openapi

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

// refine adds to the schema of a struct what huma's own tags cannot say.
func refine(schema *huma.Schema, body reflect.Type) {
	// Answers and deltas may gain fields, which a generated client must let pass.
	isRequest := strings.HasSuffix(body.Name(), "Request")
	schema.AdditionalProperties = !isRequest
	if refused := refusedCombinations[body]; refused != nil {
		schema.Not = anyOf(refused...)
	}
	describeTargetSettings(schema, body)
	for _, field := range reflect.VisibleFields(body) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := schema.Properties[name]
		if property == nil {
			continue
		}
		// A request may spell "left out" as null. An answer's list is never null.
		required := slices.Contains(schema.Required, name)
		property.Nullable = property.Nullable && isRequest && !required
		switch {
		case field.Type == reflect.TypeFor[problem.Code]():
			property.Enum = enum(slices.Sorted(maps.Keys(api.Statuses()))...)
		case property.Ref != "" && required && field.Type.Kind() == reflect.Pointer:
			property.Ref, property.AnyOf = "", []*huma.Schema{{Ref: property.Ref}, {Type: "null"}}
		case property.Items != nil:
			applyForm(property.Items, field.Tag.Get("form"))
		default:
			applyForm(property, field.Tag.Get("form"))
		}
	}
}

// form is a kind of string that a field's "form" tag names. Patterns keep to
// what ECMAScript, RE2 and Python read alike.
type form struct {
	minLength, maxLength int
	pattern              string
	// doc gives the part of the rule that JSON Schema cannot express.
	doc string
}

const (
	noControls    = `^[^\x00-\x1f\x7f-\x9f]*$`
	base32Digit   = `(?:[A-Za-z2-7][ -]*)`
	base64Digit   = `[A-Za-z0-9+/]`
	signingSecret = `^whsec_(?:` + base64Digit + `{4}){8,20}(?:` + base64Digit + `{3}=|` + base64Digit + `{4}|(?:` + base64Digit + `{4})?` + base64Digit + `{2}==)?$`
)

var forms = map[string]form{
	"id":             {minLength: 1, maxLength: 256, pattern: noControls, doc: "Up to 256 bytes of UTF-8."},
	"deltaId":        {minLength: 1, maxLength: 128, pattern: noControls, doc: "Up to 128 bytes of UTF-8."},
	"password":       {minLength: 1, maxLength: 256, doc: "Up to 256 bytes of UTF-8."},
	"name":           {pattern: `^[a-z0-9][a-z0-9_-]{0,62}$`},
	"taskId":         {pattern: `^[a-z2-7]{26}$`},
	"hash":           {minLength: 1, maxLength: 512, pattern: `^[!-~]*$`},
	"hashOrEmpty":    {maxLength: 512, pattern: `^[!-~]*$`},
	"idempotencyKey": {minLength: 1, maxLength: 255, pattern: `^[ "]*[!#-~][ -~]*$`},
	"signingSecret":  {pattern: signingSecret},
	"targetSecret":   {maxLength: 1024, pattern: `^[^\x00]*$`, doc: "Up to 1,024 bytes of UTF-8."},
	"otpauth":        {pattern: `^\s*` + anyCase("otpauth") + `://[HhTt]` + anyCase("otp") + `(?:/[^#?]*)?\?(?:[^#]*&)?` + anyCase("secret") + `=[^#&]`},
	// 10 to 256 bytes. No number of bytes leaves 1, 3 or 6 digits in the last group.
	"base32": {pattern: strings.ReplaceAll(`^ *(?:D{8}){2,50}(?:D{2}|D{4,5}|D{7,8}|D{10})?[= ]*$`, "D", base32Digit)},
}

func applyForm(schema *huma.Schema, name string) {
	if name == "" {
		return
	}
	f, known := forms[name]
	if !known {
		panic("openapi: no form is named " + name)
	}
	schema.Pattern, schema.Description = f.pattern, strings.TrimSpace(schema.Description+" "+f.doc)
	if f.minLength > 0 {
		schema.MinLength = &f.minLength
	}
	if f.maxLength > 0 {
		schema.MaxLength = &f.maxLength
	}
}

// anyCase stands in for the flag i, which JSON Schema's patterns lack.
func anyCase(word string) string {
	var pattern strings.Builder
	for _, letter := range word {
		pattern.WriteString("[" + strings.ToUpper(string(letter)) + string(letter) + "]")
	}
	return pattern.String()
}
