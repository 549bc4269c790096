package main

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// API is what the templates are given.
type API struct {
	// Resources are in order of name. Root has the client's own methods.
	Resources []*Resource
	Root      *Resource
	// Objects come after those that they refer to.
	Objects []*Object
	// Enums are those too long to spell out where they are used.
	Enums []*Type

	schemas map[string]*schema
}

// Resource is a group of methods, such as client.tokens.
type Resource struct {
	Name    string
	Methods []*Method
}

// Method calls one route.
type Method struct {
	rule
	Name, Doc, Verb, Path string
	// Wildcard names the parameter in the path, if there is one.
	Wildcard string
	// Request is the body or the query. It and Answer are nil if they are empty.
	Request, Answer *Object
	// Items is the answer's list, if that comes in pages.
	Items         *Field
	Keyed, Signed bool
}

// Object is a JSON object with known fields, the required ones first.
type Object struct {
	Name   string
	Fields []Field
	// Input marks one that is only ever a method's arguments. Its enums are closed.
	Input bool
}

// Field is a member of an Object.
type Field struct {
	Name, Doc        string
	Type             *Type
	Required, Secret bool
}

// Type is the type of a value.
type Type struct {
	// Kind is a JSON type, or "time", "map" or "enum".
	Kind string
	// Name is that of an object, or of one of API.Enums.
	Name     string
	Values   []string
	Element  *Type
	Nullable bool
}

// Required returns the fields that must be there.
func (o *Object) Required() []Field {
	return slices.DeleteFunc(slices.Clone(o.Fields), func(f Field) bool { return !f.Required })
}

func (o *Object) has(name string) bool {
	return o != nil && slices.ContainsFunc(o.Fields, func(f Field) bool { return f.Name == name })
}

func load() (*API, error) {
	d, err := readDocument()
	if err != nil {
		return nil, err
	}
	api := &API{schemas: d.Components.Schemas}
	resources := map[string]*Resource{}
	for _, route := range slices.Sorted(maps.Keys(d.Paths)) {
		for _, verb := range slices.Sorted(maps.Keys(d.Paths[route])) {
			op := d.Paths[route][verb]
			m := &Method{Verb: strings.ToUpper(verb), Path: route, Doc: strings.TrimSpace(op.Summary + ". " + op.Description)}
			if m.rule = rules[m.Verb+" "+route]; m.Omit {
				continue
			}
			var group string
			group, m.Name, _ = strings.Cut(cmp.Or(m.As, op.Tags[0]+"."+m.action(op.Tags[0])), ".")
			if err := api.describe(m, group, op); err != nil {
				return nil, fmt.Errorf("%s %s: %w", m.Verb, route, err)
			}
			resources[group] = cmp.Or(resources[group], &Resource{Name: group})
			resources[group].Methods = append(resources[group].Methods, m)
		}
	}
	for _, name := range received {
		if _, err := api.object(name, false); err != nil {
			return nil, err
		}
	}
	all := slices.SortedFunc(maps.Values(resources), func(a, b *Resource) int { return cmp.Compare(a.Name, b.Name) })
	api.Root, api.Resources = all[0], all[1:]
	return api, nil
}

// action names a method by its path's last word, or else by its verb.
func (m *Method) action(resource string) string {
	switch last := path.Base(m.Path); {
	case strings.HasPrefix(last, "{"):
		return strings.ToLower(m.Verb)
	case last != resource:
		return last
	case m.Verb == "GET":
		return "list"
	}
	return "create"
}

func (api *API) describe(m *Method, resource string, op operation) (err error) {
	query := &schema{Properties: map[string]*schema{}}
	for _, p := range op.Parameters {
		switch {
		case p.In == "path":
			m.Wildcard = p.Name
		case p.In == "query":
			p.Schema.Description = p.Description
			query.Properties[p.Name] = p.Schema
		case p.Name == "Idempotency-Key":
			m.Keyed = true
		case p.Name == "webhook-signature":
			m.Signed = true
		}
	}
	request := op.RequestBody.name()
	if len(query.Properties) > 0 {
		request = title(resource) + title(m.Name) + "Query"
		api.schemas[request] = query
	}
	if m.Request, err = api.object(request, !slices.Contains(received, request)); err != nil {
		return err
	}
	success := slices.Min(slices.Collect(maps.Keys(op.Responses)))
	if m.Answer, err = api.object(op.Responses[success].name(), false); err != nil {
		return err
	}
	if m.OnceWithout != "" && !m.Request.has(m.OnceWithout) {
		return fmt.Errorf("the request has no field %s", m.OnceWithout)
	}
	if m.Request.has("cursor") {
		m.Items = &m.Answer.Fields[slices.IndexFunc(m.Answer.Fields, func(f Field) bool { return f.Name == resource })]
	}
	return nil
}

// object adds a schema to Objects, unless it is there. It returns nil for an empty one.
func (api *API) object(name string, input bool) (*Object, error) {
	s := api.schemas[name]
	if s == nil || len(s.Properties) == 0 {
		return nil, nil
	}
	if i := slices.IndexFunc(api.Objects, func(o *Object) bool { return o.Name == name }); i >= 0 {
		api.Objects[i].Input = api.Objects[i].Input && input
		return api.Objects[i], nil
	}
	o := &Object{Name: name, Input: input}
	var optional []Field
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		t, err := api.typeOf(s.Properties[key], name+title(key))
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %w", name, key, err)
		}
		f := Field{
			Name: key, Doc: s.Properties[key].Description, Type: t,
			Required: slices.Contains(s.Required, key), Secret: slices.Contains(secretFields, key),
		}
		if f.Required {
			o.Fields = append(o.Fields, f)
		} else {
			optional = append(optional, f)
		}
	}
	o.Fields = append(o.Fields, optional...)
	api.Objects = append(api.Objects, o)
	return o, nil
}

// longEnum is the length of a list of values that would not fit a line beside its field's name.
const longEnum = 48

func (api *API) typeOf(s *schema, enumName string) (t *Type, err error) {
	t = &Type{Kind: strings.Trim(strings.TrimSuffix(string(s.Type), `,"null"]`), `["`)}
	switch {
	case s.Ref != "":
		_, err = api.object(s.name(), false)
		t.Kind, t.Name = "object", s.name()
	case len(s.AnyOf) == 2 && string(s.AnyOf[1].Type) == `"null"`:
		if t, err = api.typeOf(s.AnyOf[0], enumName); err == nil {
			t.Nullable = true
		}
	case s.Enum != nil:
		t.Kind, t.Values = "enum", s.Enum
		if len(strings.Join(s.Enum, `", "`)) > longEnum {
			t.Name, api.Enums = enumName, append(api.Enums, t)
		}
	case s.Format == "date-time":
		t.Kind = "time"
	case t.Kind == "array":
		t.Element, err = api.typeOf(s.Items, enumName)
	case t.Kind == "object":
		values := new(schema)
		if err = json.Unmarshal(s.AdditionalProperties, values); err == nil {
			t.Kind = "map"
			t.Element, err = api.typeOf(values, enumName)
		}
	case scalars[t.Kind] == (scalar{}):
		err = fmt.Errorf("the clients have no type for %s", s.Type)
	}
	return t, err
}
